#include "targets/postgres/unsampled.h"

#include "base/map.h"
#include "base/text.h"
#include "db/postgres.h"
#include "targets/backend.h"
#include "targets/copies.h"
#include "targets/translation.h"

#include <string.h>

enum {
    AT_SQL_NAME,
    AT_NAME,
    AT_IS_SEQUENCE,
    AT_START,
    AT_END,
};

/* Those that the target's user may move or refresh. */
static const char objects_query[] =
    "SELECT format('%I.%I', n.nspname, c.relname), " POSTGRES_TABLE_NAME ","
    " (c.relkind = 'S')::int, seqstart, CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " LEFT JOIN pg_sequence ON seqrelid = c.oid WHERE n.nspname !~ '^(pg_|lockstep(_source)?$)'"
    " AND CASE c.relkind WHEN 'm' THEN pg_has_role(c.relowner, 'USAGE') WHEN 'S' THEN"
    "  has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'UPDATE') END";

static bool list_names(struct sql *db, struct map *names, struct error *err)
{
    struct sql_rows *rows = sql_query(db, objects_query, NULL, err);
    while (sql_rows_next(rows)) {
        const char *name = sql_rows_text(rows, AT_SQL_NAME);
        map_put(names, name, strlen(name), names);
    }
    return sql_rows_end(rows);
}

static bool is_between(int64_t value, int64_t from, int64_t to)
{
    return from <= to ? from <= value && value <= to : to <= value && value <= from;
}

/* It may be any sampled sequence that the target lacks, renamed, so it gets the furthest of their
 * values that it could have reached. */
static const char *guess_value(const struct facts *samples, const struct map *names,
                               const struct sql_rows *row, struct arena *arena)
{
    int64_t last = sql_rows_int(row, AT_START);
    const char *value = arena_format(arena, "%" PRId64 " 0 0", last);
    for (size_t i = 0; i < samples->count; i++) {
        const struct fact *fact = &samples->items[i];
        struct sampled_sequence lacked;
        if (text_equal(fact->kind, FACT_SEQUENCE) &&
            map_get(names, fact->name, strlen(fact->name)) == NULL &&
            sample_find_sequence(samples, fact->name, &lacked) &&
            is_between(lacked.last, last, sql_rows_int(row, AT_END))) {
            last = lacked.last;
            value = fact->value;
        }
    }
    return value;
}

static bool add_unsampled(struct target *target, const struct facts *samples,
                          struct facts *completed, struct error *err)
{
    struct map names = {0};
    struct sql_rows *rows = list_names(target->db, &names, err)
                                ? sql_query(target->db, objects_query, NULL, err)
                                : NULL;
    while (sql_rows_next(rows)) {
        bool is_sequence = sql_rows_int(rows, AT_IS_SEQUENCE) != 0;
        struct fact fact = {is_sequence ? FACT_SEQUENCE : FACT_POPULATED, "",
                            sql_rows_text(rows, AT_SQL_NAME), ""};
        if (facts_find(samples, fact.kind, "", fact.name) == NULL &&
            !object_list_has(&target->ignored, is_sequence ? "sequence" : "view", "",
                             sql_rows_text(rows, AT_NAME))) {
            fact.value = is_sequence ? guess_value(samples, &names, rows, &completed->arena) : "";
            facts_add(completed, fact);
        }
    }
    map_free(&names, NULL);
    return sql_rows_end(rows);
}

bool pg_complete_samples(struct target *target, const struct facts *samples,
                         struct facts *completed, struct error *err)
{
    struct sampled_moment moment;
    struct table_copies copies = {0};
    bool ok = target_read_copies(target, &copies, err);
    if (ok && !translation_is_from_other_kind(target, samples) &&
        sample_find_moment(samples, &moment) && table_copies_schema_lsn(&copies) > moment.lsn) {
        ok = add_unsampled(target, samples, completed, err);
    }
    facts_add_all(completed, samples);
    table_copies_free(&copies);
    return ok;
}
