#include "ops/verify/mend_needs.h"

#include "base/mem.h"
#include "base/text.h"
#include "ops/verify/mend_table.h"

#include <stdlib.h>
#include <string.h>

#define IN_SCHEMA "in schema "

/* What a definition has of the object, however it is qualified or quoted. An extension's members
 * are not described, so its schema stands for them. */
static char *trace_of(const struct fact *object)
{
    if (text_equal(object->kind, "extension")) {
        return mem_format("%s.", object->value + strlen(IN_SCHEMA));
    }
    const char *end = object->name + strcspn(object->name, "(");
    const char *start = end;
    while (start > object->name && start[-1] != '.') {
        start--;
    }
    return mem_format("%.*s", (int)(end - start), start);
}

static bool is_missing(const struct gap_schemas *schemas, const struct fact *fact)
{
    return facts_find(&schemas->target, fact->kind, fact->parent, fact->name) == NULL;
}

static const struct fact *find_need(const struct gap_schemas *schemas, const struct fact *column)
{
    static const char *const kinds[] = {"type", "function", "sequence", "extension"};
    const struct fact *need = NULL;
    for (size_t i = 0; need == NULL && i < schemas->source.count; i++) {
        const struct fact *object = &schemas->source.items[i];
        if (text_is_among(object->kind, kinds, COUNT_OF(kinds)) && is_missing(schemas, object)) {
            char *trace = trace_of(object);
            need = strstr(column->value, trace) != NULL ? object : NULL;
            free(trace);
        }
    }
    return need;
}

bool mend_needs_check(const struct gap_schemas *schemas, const char *table, struct error *err)
{
    for (const struct fact *column = mend_table_first_part(&schemas->source, "column", table);
         column != NULL; column = mend_table_next_part(&schemas->source, column)) {
        const struct fact *need = is_missing(schemas, column) ? find_need(schemas, column) : NULL;
        if (need != NULL) {
            error_record(err, ERROR_INCONSISTENT, "the new column %s of %s needs %s %s",
                         column->name, table, need->kind, need->name);
            return error_hint(err, "make both at the target, and then repair again");
        }
    }
    return true;
}
