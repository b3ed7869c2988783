/* Moves sequences after a failover, and lists materialized views. */
#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "target/postgres/connection.h"

#include <stdlib.h>
#include <string.h>

/* A row for each column that a sequence feeds: by ownership or identity, by the column's default,
 * or by its domain's. The column holds the sequence's own values unless a default makes something
 * else of them. A partition counts under the name of its root, and is read as a part of it. */
static const char feed_query[] =
    "WITH link (seq, rel, num, expression) AS ("
    "  SELECT objid, refobjid, refobjsubid::smallint, NULL FROM pg_depend"
    "  WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')"
    " UNION ALL"
    "  SELECT refobjid, adrelid, adnum, pg_get_expr(adbin, adrelid)"
    "  FROM pg_depend JOIN pg_attrdef d ON d.oid = objid"
    "  WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass"
    " UNION ALL"
    "  SELECT refobjid, attrelid, attnum, pg_get_expr(typdefaultbin, 0)"
    "  FROM pg_depend JOIN pg_type t ON t.oid = objid JOIN pg_attribute ON atttypid = t.oid"
    "  WHERE classid = 'pg_type'::regclass AND refclassid = 'pg_class'::regclass"
    "  AND NOT atthasdef)"
    "SELECT seq::regclass::text, " POSTGRES_TABLE_NAME ", c.oid::regclass::text,"
    " quote_ident(attname), seqincrement > 0,"
    " CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END,"
    " CASE coalesce(nullif(typbasetype, 0), t.oid) WHEN 'int2'::regtype THEN 32767"
    "  WHEN 'int4'::regtype THEN 2147483647 ELSE 9223372036854775807 END,"
    " typcategory = 'N' AND bool_and(coalesce(expression ~ "
    "  '^\\(?nextval\\(''([^'']|'''')*''::regclass\\)(\\)::[a-z]+)?$', true))"
    " FROM link JOIN pg_sequence ON seqrelid = seq"
    " JOIN pg_attribute ON attrelid = rel AND attnum = num JOIN pg_type t ON t.oid = atttypid"
    " JOIN pg_class c ON c.oid = coalesce(pg_partition_root(rel), rel)"
    " JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't'"
    " GROUP BY 1, 2, 3, 4, 5, 6, 7, typcategory ORDER BY 1, 2, 4";

/* In numeric, which cannot overflow, and times `way`, so that a descending sequence rises too.
 * `base` is the first of the sequence's own steps at or past the rows ($2), and `room` is how many
 * are left after it, up to the limit ($3). The gap ($4) takes at most half of them. The goal does
 * not depend on how far the sequence has come, so a repeat finds it reached. */
static const char move_head[] =
    "WITH now AS (SELECT sign(seqincrement::numeric) AS way, abs(seqincrement::numeric) AS step,"
    "  seqstart::numeric AS start, last_value::numeric, is_called"
    "  FROM pg_sequence, ";
static const char move_tail[] =
    " WHERE seqrelid = $1::text::regclass),"
    " rising AS (SELECT way, step, way * $3 AS top,"
    "  way * last_value - CASE WHEN is_called THEN 0 ELSE step END AS last,"
    "  greatest(ceil(way * $2::text::numeric), way * start - step) AS used FROM now),"
    " aligned AS (SELECT *, used + mod(mod(last - used, step) + step, step) AS base FROM rising),"
    " spaced AS (SELECT *, div(top - base, step) AS room FROM aligned),"
    " aimed AS (SELECT *, least(top, base + least($4, div(room, 2)) * step) AS goal FROM spaced),"
    " moved AS MATERIALIZED (SELECT *, CASE WHEN goal > last AND ($5 = 0 OR last < used)"
    "  THEN way * setval($1::text::regclass, (way * goal)::bigint) ELSE last END AS final"
    "  FROM aimed)"
    "SELECT CASE WHEN final + step <= top THEN (way * (final + step))::bigint END,"
    " div(room, 2) < $4 FROM moved";

/* One comes after all that it reads, through plain views too. */
static const char view_query[] =
    "WITH RECURSIVE reads (view, rel, depth) AS ("
    "  SELECT oid, oid, 0 FROM pg_class WHERE relkind = 'm'"
    " UNION"
    "  SELECT view, refobjid, depth + 1 FROM reads JOIN pg_rewrite r ON ev_class = rel"
    "  JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid"
    "  WHERE refclassid = 'pg_class'::regclass AND refobjid <> rel AND depth < 100)"
    "SELECT view::regclass::text FROM reads GROUP BY view ORDER BY max(depth), 1";

/* What the rows of feed_query say of one sequence. */
struct sequence {
    const char *name;
    bool replicated;
    bool ascending;
    int64_t limit;          /* Its own, or that of its narrowest column. */
    struct buf values;      /* SQL for the furthest value in each column. */
    const char *unreadable; /* A column whose values are not the sequence's own. */
};

struct promoter {
    struct sql *db;
    const struct promotion_request *request;
    struct arena *arena;
    struct promotion *promotion;
    int64_t is_repeat;
};

static void add_feed(const struct promoter *promoter, struct sequence *sequence,
                     const struct sql_rows *row)
{
    const char *table = sql_rows_text(row, 2);
    const char *column = sql_rows_text(row, 3);
    int64_t own_limit = sql_rows_int(row, 5);
    if (sequence->name == NULL) {
        sequence->name = arena_strdup(promoter->arena, sql_rows_text(row, 0));
        sequence->ascending = sql_rows_int(row, 4) != 0;
        sequence->limit = own_limit;
    }
    size_t queue = ROUTE_IGNORED;
    struct error unclaimed;
    if (routes_find(promoter->request->routes, sql_rows_text(row, 1), &queue, &unclaimed) &&
        queue != ROUTE_IGNORED) {
        sequence->replicated = true;
    }
    if (sql_rows_int(row, 7) == 0) {
        sequence->unreadable = arena_format(promoter->arena, "%s.%s", table, column);
        return;
    }
    int64_t widest = sql_rows_int(row, 6);
    if (sequence->ascending ? sequence->limit > widest : sequence->limit < -widest - 1) {
        sequence->limit = sequence->ascending ? widest : -widest - 1;
    }
    /* A value past the sequence's end can never be in its way. */
    buf_add_format(&sequence->values, ", (SELECT %s(%s) FROM %s WHERE %s %s %" PRId64 ")::numeric",
                   sequence->ascending ? "max" : "min", column, table, column,
                   sequence->ascending ? "<=" : ">=", own_limit);
}

static void report(const struct promoter *promoter, const struct sequence *sequence,
                   const struct sql_rows *row)
{
    struct promotion *promotion = promoter->promotion;
    struct promoted_sequence *item = &promotion->sequences[promotion->sequence_count++];
    item->name = sequence->name;
    item->next = arena_strdup(promoter->arena, sql_rows_text(row, 0));
    if (item->next == NULL) {
        item->warning = "it has reached its limit: widen it or its column before writing";
    } else if (sequence->unreadable != NULL) {
        item->warning = arena_format(promoter->arena,
                                     "column %s does not hold its values as they are, so it may "
                                     "still be behind: move it with setval",
                                     sequence->unreadable);
    } else if (sql_rows_int(row, 1) != 0) {
        item->warning = "it is near its limit, so it has less than the full gap";
    }
}

static bool move(const struct promoter *promoter, struct sequence *sequence, struct error *err)
{
    char *furthest_query =
        mem_format("SELECT %s(NULL::numeric%s)::text", sequence->ascending ? "greatest" : "least",
                   buf_text(&sequence->values));
    char *move_query = mem_format("%s%s%s", move_head, sequence->name, move_tail);
    struct sql_rows *furthest = sql_query(promoter->db, furthest_query, NULL, err);
    struct sql_rows *moved = NULL;
    if (furthest != NULL && sql_rows_next(furthest)) {
        moved =
            sql_query(promoter->db, move_query,
                      SQL_ARGS(sql_text(sequence->name), sql_text(sql_rows_text(furthest, 0)),
                               sql_int(sequence->limit), sql_int(promoter->request->sequence_gap),
                               sql_int(promoter->is_repeat)),
                      err);
    }
    bool ok = moved != NULL && sql_rows_next(moved);
    if (ok) {
        report(promoter, sequence, moved);
    } else if (strcmp(postgres_sqlstate(promoter->db), NO_PRIVILEGE_SQLSTATE) == 0) {
        error_record_hint(err,
                          "GRANT SELECT, UPDATE ON SEQUENCE %s, and SELECT on the tables that "
                          "use it, TO the target's user",
                          sequence->name);
    }
    sql_rows_free(moved);
    sql_rows_free(furthest);
    free(move_query);
    free(furthest_query);
    return ok || error_wrap(err, "sequence %s", sequence->name);
}

static bool move_all(const struct promoter *promoter, struct error *err)
{
    struct sql_rows *rows = sql_query(promoter->db, feed_query, NULL, err);
    if (rows == NULL) {
        return false;
    }
    promoter->promotion->sequences =
        arena_alloc(promoter->arena, sql_rows_count(rows), sizeof(struct promoted_sequence));
    bool ok = true;
    for (bool more = sql_rows_next(rows); ok && more;) {
        struct sequence sequence = {0};
        do {
            add_feed(promoter, &sequence, rows);
            more = sql_rows_next(rows);
        } while (more && text_equal(sql_rows_text(rows, 0), sequence.name));
        ok = !sequence.replicated || move(promoter, &sequence, err);
        buf_free(&sequence.values);
    }
    sql_rows_free(rows);
    return ok;
}

static bool list_views(const struct promoter *promoter, struct error *err)
{
    struct sql_rows *rows = sql_query(promoter->db, view_query, NULL, err);
    if (rows == NULL) {
        return false;
    }
    struct promotion *promotion = promoter->promotion;
    promotion->stale_views =
        (const char **)arena_alloc(promoter->arena, sql_rows_count(rows), sizeof(const char *));
    while (sql_rows_next(rows)) {
        promotion->stale_views[promotion->stale_view_count++] =
            arena_strdup(promoter->arena, sql_rows_text(rows, 0));
    }
    sql_rows_free(rows);
    return true;
}

/* Killed part way, it has recorded nothing, and a repeat moves the rest. The record's commit also
 * flushes the moves before it. */
bool pg_target_promote(struct target *target, const struct promotion_request *request,
                       struct arena *arena, struct promotion *promotion, struct error *err)
{
    struct promoter promoter = {target->db, request, arena, promotion, 0};
    const struct sql_arg *point =
        SQL_ARGS(sql_text(target->group), sql_int(request->lsn), sql_int(request->sequence_gap));
    if (!sql_query_int(target->db,
                       "SELECT count(*) FROM lockstep_progress"
                       " WHERE mcgname = $1 AND promoted_lsn = $2 AND promoted_gap = $3",
                       point, &promoter.is_repeat, err) ||
        !move_all(&promoter, err) || !list_views(&promoter, err) ||
        !sql_begin(target->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok = sql_exec(target->db,
                       "UPDATE lockstep_progress SET promoted_lsn = $2, promoted_gap = $3"
                       " WHERE mcgname = $1",
                       point, err);
    return sql_finish(target->db, ok, err);
}

/* A sequence that cycles has no "further", so it takes the source's value as it is. */
static bool advance(struct sql *db, const struct sequence_value *value, struct error *err)
{
    char *text = mem_format(
        "SELECT setval(seqrelid, $2, $3::int8 <> 0) FROM pg_sequence, %s"
        " WHERE seqrelid = $1::text::regclass AND (seqcycle OR sign(seqincrement::numeric) *"
        "  ($2::int8::numeric + $3::int8 * seqincrement - last_value"
        "   - is_called::int * seqincrement) > 0)",
        value->name);
    bool ok = sql_exec(
        db, text, SQL_ARGS(sql_text(value->name), sql_int(value->last), sql_int(value->is_used)),
        err);
    free(text);
    return ok;
}

bool pg_target_carry_sequence(struct target *target, const struct sequence_value *value,
                              bool rehearse, bool *exists, struct error *err)
{
    enum {
        ABSENT,
        DENIED,
        ALLOWED
    };
    int64_t state = ABSENT;
    if (!sql_query_int(target->db,
                       "SELECT 1 + (has_sequence_privilege(seqrelid, 'SELECT')"
                       " AND has_sequence_privilege(seqrelid, 'UPDATE'))::int"
                       " FROM pg_sequence WHERE seqrelid = to_regclass($1::text)",
                       SQL_ARGS(sql_text(value->name)), &state, err)) {
        return false;
    }
    *exists = state != ABSENT;
    if (state == DENIED) {
        error_record(err, ERROR_INPUT, "the target's user may not move it");
        return error_hint(err, "GRANT SELECT, UPDATE ON SEQUENCE %s TO that user", value->name);
    }
    return state == ABSENT || rehearse || advance(target->db, value, err);
}
