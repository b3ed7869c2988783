/* Members of the JSON objects that the source's queries and triggers give. */
#ifndef SOURCES_POSTGRES_JSON_FACTS_H
#define SOURCES_POSTGRES_JSON_FACTS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

static inline int64_t fact_int(const json_t *facts, const char *key)
{
    return json_integer_value(json_object_get(facts, key));
}

static inline bool fact_is(const json_t *facts, const char *key)
{
    return json_is_true(json_object_get(facts, key));
}

static inline const char *fact_text(const json_t *facts, const char *key)
{
    return json_string_value(json_object_get(facts, key));
}

static inline const char *fact_text_or_empty(const json_t *facts, const char *key)
{
    const char *text = fact_text(facts, key);
    return text != NULL ? text : "";
}

#endif
