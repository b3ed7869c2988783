#include "sources/postgres/table_drift.h"

#include "base/log.h"

#include <inttypes.h>

struct sql_rows *table_drift_ask(struct table_drift *drift, const char *query,
                                 const struct sql_arg *args)
{
    if (drift->failed) {
        return NULL;
    }
    struct sql_rows *rows = sql_query(drift->source->db, query, args, drift->err);
    if (rows == NULL) {
        error_record_context(drift->err, "examining table %s", drift->finding->table);
        drift->failed = error_is_transient(drift->err);
        if (!drift->failed) {
            log_error(drift->err);
        }
    }
    return rows;
}

bool table_drift_has_row(struct table_drift *drift, const json_t *part, const char *condition,
                         bool in_doubt)
{
    const char *query = arena_format(drift->arena, "SELECT 1 FROM ONLY %s WHERE %s LIMIT 1",
                                     fact_text(part, "name"), condition);
    struct sql_rows *rows = table_drift_ask(drift, query, NULL);
    bool has_row = rows == NULL ? in_doubt : sql_rows_count(rows) > 0;
    sql_rows_free(rows);
    return has_row;
}

bool table_drift_has_old_row(struct table_drift *drift, const json_t *part)
{
    const char *condition =
        arena_format(drift->arena, "age(xmin) > age('%" PRIu32 "'::xid)", (uint32_t)drift->horizon);
    return table_drift_has_row(drift, part, condition, false);
}

const json_t *table_drift_refiled(const struct table_drift *drift, const char *oid,
                                  const json_t *part)
{
    const json_t *before = json_object_get(json_object_get(drift->before, "parts"), oid);
    return before != NULL && fact_int(before, "file") != fact_int(part, "file") ? before : NULL;
}

void table_drift_add_notice(struct table_drift *drift, const char *notice)
{
    const char *earlier = drift->finding->notice;
    drift->finding->notice =
        earlier == NULL ? notice : arena_format(drift->arena, "%s; %s", earlier, notice);
}

static const char *judge_table(const struct table_drift *drift)
{
    int64_t was = fact_int(drift->before, "oid");
    int64_t is = fact_int(drift->now, "oid");
    if (is != was) {
        return is == 0 ? "it was dropped or renamed at the source"
                       : "another table has taken its name at the source";
    }
    int64_t published = fact_int(drift->now, "published");
    if (published == 0 && json_object_get(drift->now, "generated") != NULL) {
        return arena_format(drift->arena,
                            "it was taken out of publication %s, as one with a generated column and"
                            " no key must be; ignore it, or give it a key and load it again",
                            drift->source->publication.text);
    }
    if (published == 0 || published != fact_int(drift->before, "published")) {
        return arena_format(drift->arena,
                            "it was taken out of publication %s, or that was altered or dropped",
                            drift->source->publication.text);
    }
    return NULL;
}

static const char *judge_logging(struct table_drift *drift)
{
    const char *oid = NULL;
    json_t *part = NULL;
    const char *reason = NULL;
    json_object_foreach(json_object_get(drift->now, "parts"), oid, part)
    {
        const json_t *before = json_object_get(json_object_get(drift->before, "parts"), oid);
        const char *name = fact_text(part, "name");
        if (!fact_is(part, "is_logged") && (before == NULL || fact_is(before, "is_logged"))) {
            reason = arena_format(drift->arena, "%s is now unlogged or foreign", name);
        } else if (!fact_is(part, "is_identified") && fact_is(before, "is_identified")) {
            reason = arena_format(drift->arena,
                                  "%s lost its replica identity, without which the source cannot"
                                  " log UPDATE and DELETE",
                                  name);
            drift->needs_identity = true;
        } else if (!fact_is(part, "is_identified") && before == NULL) {
            drift->needs_identity = true;
        }
    }
    return reason;
}

void table_drift_run(struct table_drift *drift)
{
    const char *reason = judge_table(drift);
    if (reason == NULL) {
        reason = judge_logging(drift);
    }
    if (reason == NULL) {
        reason = table_drift_columns(drift);
    }
    if (reason == NULL) {
        reason = table_drift_partitions(drift);
    }
    if (reason != NULL) {
        drift->finding->reason =
            arena_format(drift->arena, "table %s: %s", drift->finding->table, reason);
    }
}
