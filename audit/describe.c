#include "audit/backend.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"

#include <string.h>

const char *const audit_kinds[] = {
    FACT_REPLICABLE,
    "database",
    "extension",
    "schema",
    "type",
    "table",
    "column",
    FACT_COLUMN_ORDER,
    "constraint",
    "index",
    "policy",
    "trigger",
    "rule",
    "view",
    "function",
    "sequence",
    "owner",
    "grant",
    "setting",
    FACT_ROLE,
    FACT_DIALECT,
    FACT_PORTABLE_INDEX,
    FACT_PORTABLE_IDENTITY,
};
const size_t audit_kind_count = COUNT_OF(audit_kinds);

const char *audit_former_kind(const char *kind)
{
    static const char *const formers[] = {
        "former_column",   "former_extension", "former_function", "former_schema",
        "former_sequence", "former_table",     "former_type",     "former_view",
    };
    for (size_t i = 0; i < COUNT_OF(formers); i++) {
        if (text_equal(formers[i] + strlen("former_"), kind)) {
            return formers[i];
        }
    }
    return NULL;
}

bool audit_had(const struct facts *stored, const struct fact *object)
{
    const char *former = audit_former_kind(object->kind);
    return facts_find(stored, object->kind, object->parent, object->name) != NULL ||
           (former != NULL && facts_find(stored, former, object->parent, object->name) != NULL);
}

void audit_take_rows(void *facts, struct sql_rows *rows)
{
    while (sql_rows_next(rows)) {
        const struct fact fact = {sql_rows_text(rows, 0), sql_rows_text(rows, 1),
                                  sql_rows_text(rows, 2), sql_rows_text(rows, 3)};
        if (fact.parent != NULL && fact.name != NULL && fact.value != NULL) {
            facts_add(facts, fact);
        }
    }
}

bool audit_add_rows(struct sql *db, const char *query, const struct sql_arg *args,
                    struct facts *facts, struct error *err)
{
    struct sql_rows *rows = sql_query(db, query, args, err);
    audit_take_rows(facts, rows);
    return sql_rows_end(rows);
}

bool audit_stamp(const struct describer *describer, struct sql *db, int64_t *stamp,
                 struct error *err)
{
    return describer->stamp(db, stamp, err);
}

bool audit_describe(const struct describer *describer, struct sql *db, int timeout_ms,
                    struct facts *facts, struct error *err)
{
    int64_t deadline_us = clock_monotonic_us() + timeout_ms * US_PER_MS;
    bool ok = describer->describe(db, facts, err);
    while (!ok && err->kind == ERROR_HELD && clock_monotonic_us() < deadline_us) {
        facts_free(facts);
        ok = describer->describe(db, facts, err);
    }
    ok = ok && audit_add_portable(db, facts, err);
    facts_add(facts, (struct fact){FACT_DIALECT, "", "", describer->dialect});
    facts_sort(facts);
    return ok;
}

bool audit_list_generated(const struct describer *describer, struct sql *db, struct facts *columns,
                          struct error *err)
{
    return audit_add_rows(db, describer->generated_query, NULL, columns, err);
}
