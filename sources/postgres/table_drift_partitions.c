/* Changes to partitions that add or remove rows without logging them. */
#include "sources/postgres/catalog.h"
#include "sources/postgres/table_drift.h"

#include <inttypes.h>
#include <stdlib.h>

/* The command that attached a partition, and whether its transaction also created it. */
static const char link_query[] =
    "WITH RECURSIVE " PG_TABLE_TREE
    " SELECT t.link_command::text::int8, (a.xmin = t.link_xid)::int FROM tree t"
    " JOIN pg_attribute a ON a.attrelid = t.oid AND a.attname = 'ctid' WHERE t.oid = $1::text::oid";

/* TRUNCATE leaves the number of rows unknown, while VACUUM FULL counts them. */
static const char file_query[] =
    "SELECT xmin::text::int8, (reltuples < 0)::int FROM pg_class WHERE oid = $1::text::oid";

static const char *judge_departures(struct table_drift *drift)
{
    const char *oid = NULL;
    json_t *before = NULL;
    json_object_foreach(json_object_get(drift->before, "parts"), oid, before)
    {
        const json_t *part = json_object_get(json_object_get(drift->now, "parts"), oid);
        if (part == NULL || fact_int(part, "link") != fact_int(before, "link")) {
            return arena_format(drift->arena,
                                "partition %s was dropped or detached, which is not sent",
                                fact_text(before, "name"));
        }
    }
    return NULL;
}

static bool came_with_rows(struct table_drift *drift, const char *oid, const json_t *part)
{
    struct sql_rows *rows = table_drift_ask(drift, link_query, SQL_ARGS(sql_text(oid)));
    if (rows == NULL || !sql_rows_next(rows)) {
        sql_rows_free(rows);
        return true;
    }
    int64_t link = fact_int(part, "link");
    const char *condition =
        arena_format(drift->arena, "(xmin = '%" PRId64 "'::xid AND cmin::text::int8 < %" PRId64 ")",
                     link, sql_rows_int(rows, 0));
    /* A transaction that began earlier cannot have written to a table before it was created. */
    if (sql_rows_int(rows, 1) == 0) {
        condition = arena_format(drift->arena, "%s OR age(xmin) > age('%" PRId64 "'::xid)",
                                 condition, link);
    }
    sql_rows_free(rows);
    return table_drift_has_row(drift, part, condition, true);
}

static const char *judge_arrivals(struct table_drift *drift)
{
    json_t *parts = json_object_get(drift->now, "parts");
    const char *oid = NULL;
    json_t *part = NULL;
    json_object_foreach(parts, oid, part)
    {
        if (fact_int(part, "file") == 0 ||
            json_object_get(json_object_get(drift->before, "parts"), oid) != NULL) {
            continue;
        }
        const char *name = arena_strdup(drift->arena, fact_text(part, "name"));
        if (came_with_rows(drift, oid, part)) {
            return arena_format(drift->arena,
                                "partition %s was attached with rows, which were not sent", name);
        }
        /* Its first file is named for it. */
        if (fact_int(part, "file") != strtoll(oid, NULL, 10) &&
            !table_drift_has_old_row(drift, part)) {
            return arena_format(drift->arena,
                                "partition %s appears to have been truncated before capture had"
                                " seen it, which is not sent",
                                name);
        }
    }
    return NULL;
}

struct truncations {
    size_t partitions;
    size_t together; /* Those that have lost their rows in the transaction `xid`. */
    int64_t xid;
    const char *suspect;
};

static void count_truncation(struct table_drift *drift, const char *oid, const json_t *part,
                             struct truncations *seen)
{
    const json_t *before = table_drift_refiled(drift, oid, part);
    if (before == NULL || table_drift_has_old_row(drift, part)) {
        return;
    }
    struct sql_rows *rows = table_drift_ask(drift, file_query, SQL_ARGS(sql_text(oid)));
    bool is_known = rows != NULL && sql_rows_next(rows);
    if (is_known && (seen->together == 0 || seen->xid == sql_rows_int(rows, 0))) {
        seen->xid = sql_rows_int(rows, 0);
        seen->together++;
    }
    int64_t trigger = fact_int(before, "trigger");
    bool is_sent = trigger != 0 && trigger == fact_int(part, "trigger");
    if (!is_sent && (!is_known || sql_rows_int(rows, 1) != 0 || !fact_is(before, "is_empty"))) {
        seen->suspect = fact_text(part, "name");
    }
    sql_rows_free(rows);
}

static const char *judge_truncations(struct table_drift *drift)
{
    struct truncations seen = {0};
    const char *oid = NULL;
    json_t *part = NULL;
    json_object_foreach(json_object_get(drift->now, "parts"), oid, part)
    {
        const json_t *before = json_object_get(json_object_get(drift->before, "parts"), oid);
        if (fact_int(before, "link") != 0 && fact_int(before, "file") != 0) {
            seen.partitions++;
            count_truncation(drift, oid, part, &seen);
        }
    }
    /* TRUNCATE of the whole table is sent. With one partition, nothing shows which it was. */
    if (seen.suspect == NULL || (seen.together == seen.partitions && seen.partitions > 1)) {
        return NULL;
    }
    return arena_format(
        drift->arena,
        "partition %s appears to have been truncated while Lockstep had no trigger to log that",
        seen.suspect);
}

const char *table_drift_partitions(struct table_drift *drift)
{
    const char *reason = judge_departures(drift);
    if (reason == NULL) {
        reason = judge_arrivals(drift);
    }
    return reason != NULL ? reason : judge_truncations(drift);
}
