/* Rounds of statements and rows, made by hand, at a PostgreSQL target that mirrors a source. */
#ifndef TESTS_SUPPORT_REPLAYING_H
#define TESTS_SUPPORT_REPLAYING_H

#include "message/schema_change.h"
#include "tests/support/applying.h"

/* A statement of a role, with more members of its schema_change. */
#define DDL(who, ...)                                                                              \
    replaying_statement(                                                                           \
        &(struct schema_change){.dialect = "PostgreSQL", .role = (who), .statement = __VA_ARGS__})
#define LIST_OF(type, member, counter, ...)                                                        \
    .member = (const struct type[]){__VA_ARGS__},                                                  \
    .counter = sizeof((const struct type[]){__VA_ARGS__}) / sizeof(struct type)
#define FACTS(...) LIST_OF(fact, facts, fact_count, __VA_ARGS__)
#define EFFECTS(...) LIST_OF(schema_effect, effects, effect_count, __VA_ARGS__)
#define SETTINGS(...) LIST_OF(schema_setting, settings, setting_count, __VA_ARGS__)

#define ROUND(applying, ...)                                                                       \
    replaying_round(applying, (const struct change[]){__VA_ARGS__},                                \
                    sizeof((const struct change[]){__VA_ARGS__}) / sizeof(struct change))

/* As applying_start, with no schema and a short lock timeout. */
void replaying_start(struct applying *applying, const char *url);
void replaying_stop(struct applying *applying);

struct change replaying_statement(const struct schema_change *schema);

/* The fast way, in one transaction. Returns "ok" or the error's message. */
const char *replaying_round(struct applying *applying, const struct change *changes, size_t count);

#endif
