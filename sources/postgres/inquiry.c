#include "sources/postgres/inquiry.h"

#include "base/log.h"

#include <inttypes.h>

struct sql_rows *inquiry_ask(struct inquiry *inquiry, const char *query, const struct sql_arg *args)
{
    if (inquiry->failed) {
        return NULL;
    }
    struct sql_rows *rows = sql_query(inquiry->source->db, query, args, inquiry->err);
    if (rows == NULL) {
        error_record_context(inquiry->err, "examining table %s", inquiry->finding->table);
        inquiry->failed = error_is_transient(inquiry->err);
        if (!inquiry->failed) {
            log_error(inquiry->err);
        }
    }
    return rows;
}

bool inquiry_has_row(struct inquiry *inquiry, const json_t *part, const char *condition,
                     bool in_doubt)
{
    const char *query = arena_format(inquiry->arena, "SELECT 1 FROM ONLY %s WHERE %s LIMIT 1",
                                     fact_text(part, "name"), condition);
    struct sql_rows *rows = inquiry_ask(inquiry, query, NULL);
    bool has_row = rows == NULL ? in_doubt : sql_rows_count(rows) > 0;
    sql_rows_free(rows);
    return has_row;
}

bool inquiry_has_old_row(struct inquiry *inquiry, const json_t *part)
{
    const char *condition = arena_format(inquiry->arena, "age(xmin) > age('%" PRIu32 "'::xid)",
                                         (uint32_t)inquiry->horizon);
    return inquiry_has_row(inquiry, part, condition, false);
}

const json_t *inquiry_refiled(const struct inquiry *inquiry, const char *oid, const json_t *part)
{
    const json_t *before = json_object_get(json_object_get(inquiry->before, "parts"), oid);
    return before != NULL && fact_int(before, "file") != fact_int(part, "file") ? before : NULL;
}

void inquiry_add_notice(struct inquiry *inquiry, const char *notice)
{
    const char *earlier = inquiry->finding->notice;
    inquiry->finding->notice =
        earlier == NULL ? notice : arena_format(inquiry->arena, "%s; %s", earlier, notice);
}

static const char *judge_table(const struct inquiry *inquiry)
{
    int64_t was = fact_int(inquiry->before, "oid");
    int64_t is = fact_int(inquiry->now, "oid");
    if (is != was) {
        return is == 0 ? "it was dropped or renamed at the source"
                       : "another table has taken its name at the source";
    }
    if (fact_int(inquiry->before, "published") != fact_int(inquiry->now, "published")) {
        return arena_format(inquiry->arena,
                            "it was taken out of publication %s, or that was altered or dropped",
                            inquiry->source->publication.text);
    }
    return NULL;
}

static const char *judge_logging(struct inquiry *inquiry)
{
    const char *oid = NULL;
    json_t *part = NULL;
    const char *reason = NULL;
    json_object_foreach(json_object_get(inquiry->now, "parts"), oid, part)
    {
        const json_t *before = json_object_get(json_object_get(inquiry->before, "parts"), oid);
        const char *name = fact_text(part, "name");
        if (!fact_is(part, "is_logged") && (before == NULL || fact_is(before, "is_logged"))) {
            reason = arena_format(inquiry->arena, "%s is now unlogged or foreign", name);
        } else if (!fact_is(part, "is_identified") && fact_is(before, "is_identified")) {
            reason = arena_format(inquiry->arena,
                                  "%s lost its replica identity, without which the source cannot"
                                  " log UPDATE and DELETE",
                                  name);
        } else if (!fact_is(part, "is_identified") && before == NULL) {
            inquiry->needs_identity = true;
        }
    }
    return reason;
}

void inquiry_run(struct inquiry *inquiry)
{
    const char *reason = judge_table(inquiry);
    if (reason == NULL) {
        reason = judge_logging(inquiry);
    }
    if (reason == NULL) {
        reason = inquiry_columns(inquiry);
    }
    if (reason == NULL) {
        reason = inquiry_partitions(inquiry);
    }
    if (reason != NULL) {
        inquiry->finding->reason =
            arena_format(inquiry->arena, "table %s: %s", inquiry->finding->table, reason);
    }
}
