/* Moves sequences after a failover. */
#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "target/postgres/connection.h"
#include "target/postgres/materialized_views.h"
#include "target/sequence_margin.h"

#include <stdlib.h>
#include <string.h>

/* A row for each sequence, and then one for each column that it feeds: by ownership or identity, by
 * the column's default, or by its domain's. The column holds the sequence's own values unless a
 * default makes something else of them. A partition counts under the name of its root, and is read
 * as a part of it. */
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
    "  '^\\(?nextval\\(''([^'']|'''')*''::regclass\\)(\\)::[a-z]+)?$', true)), NULL"
    " FROM link JOIN pg_sequence ON seqrelid = seq"
    " JOIN pg_attribute ON attrelid = rel AND attnum = num JOIN pg_type t ON t.oid = atttypid"
    " JOIN pg_class c ON c.oid = coalesce(pg_partition_root(rel), rel)"
    " JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't'"
    " GROUP BY 1, 2, 3, 4, 5, 6, 7, typcategory"
    " UNION ALL SELECT seqrelid::regclass::text, NULL, NULL, NULL, seqincrement > 0,"
    " CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END, seqcache, seqcycle,"
    " has_table_privilege(seqrelid, 'SELECT') AND has_table_privilege(seqrelid, 'UPDATE')"
    " FROM pg_sequence ORDER BY 1, 2 NULLS FIRST, 4";

/* In numeric, which cannot overflow, and times `way`, so that a descending sequence rises too.
 * `base` is the first of the sequence's own steps at or past the rows ($2) and the sample ($6, used
 * if $7), and `room` is how many are left after it, up to the limit ($3). The gap ($4) takes at
 * most half of them. The goal does not depend on how far the sequence has come, so a repeat finds
 * it reached. */
static const char move_head[] =
    "WITH now AS (SELECT sign(seqincrement::numeric) AS way, abs(seqincrement::numeric) AS step,"
    "  seqstart::numeric AS start, last_value::numeric, is_called,"
    "  $6::int8::numeric - (1 - $7::int8) * seqincrement AS sampled"
    "  FROM pg_sequence, ";
static const char move_tail[] =
    " WHERE seqrelid = $1::text::regclass),"
    " rising AS (SELECT way, step, way * $3 AS top,"
    "  way * last_value - CASE WHEN is_called THEN 0 ELSE step END AS last,"
    "  way * coalesce(sampled, last_value) AS phase,"
    "  greatest(ceil(way * $2::text::numeric), way * sampled, way * start - step) AS used FROM "
    "now),"
    " aligned AS (SELECT *, used + mod(mod(phase - used, step) + step, step) AS base FROM rising),"
    " spaced AS (SELECT *, div(top - base, step) AS room FROM aligned),"
    " aimed AS (SELECT *, least(top, base + least($4, div(room, 2)) * step) AS goal FROM spaced),"
    " moved AS MATERIALIZED (SELECT *, CASE WHEN goal > last AND ($5 = 0 OR last < used)"
    "  THEN way * setval($1::text::regclass, (way * goal)::bigint) ELSE last END AS final"
    "  FROM aimed)"
    "SELECT CASE WHEN final + step <= top THEN (way * (final + step))::bigint END,"
    " div(room, 2) < $4 FROM moved";

/* A sequence that cycles has no "past the rows". It goes on from its sample ($2, used if $3) by the
 * margin ($4) or half its cycle, whichever is less; but not on a repeat ($5). */
static const char cycle_query[] =
    "WITH ring AS (SELECT sign(seqincrement::numeric) AS way, abs(seqincrement::numeric) AS step,"
    "  seqmin::numeric AS low, seqmax::numeric AS high FROM pg_sequence"
    "  WHERE seqrelid = $1::text::regclass),"
    " rising AS (SELECT way, step, least(way * low, way * high) AS bottom,"
    "  greatest(way * low, way * high) AS top, way * $2::int8 - (1 - $3::int8) * step AS used,"
    "  least($4::int8, div(high - low + step, 2 * step)) AS steps FROM ring),"
    " spaced AS (SELECT *, div(top - used, step) AS room FROM rising),"
    " moved AS MATERIALIZED (SELECT *, way * CASE WHEN $5::int8 <> 0"
    "  THEN pg_sequence_last_value($1::text::regclass) ELSE setval($1::text::regclass, (way *"
    "   greatest(bottom, CASE WHEN steps <= room THEN used + steps * step"
    "    ELSE bottom + (steps - room - 1) * step END))::bigint) END AS final FROM spaced)"
    "SELECT (way * CASE WHEN final + step <= top THEN final + step ELSE bottom END)::bigint, false"
    " FROM moved";

/* What the rows of feed_query say of one sequence. */
struct sequence {
    const char *name;
    bool is_fed;     /* It feeds a column. */
    bool replicated; /* One of a replicated table. */
    bool may_move;
    bool cycles;
    bool is_sampled;
    struct sampled_sequence sampled;
    int64_t cache;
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

/* From its first row, which names no column. */
static struct sequence read_sequence(const struct promoter *promoter, const struct sql_rows *row)
{
    struct sequence sequence = {
        .name = arena_strdup(promoter->arena, sql_rows_text(row, 0)),
        .ascending = sql_rows_int(row, 4) != 0,
        .limit = sql_rows_int(row, 5),
        .cache = sql_rows_int(row, 6),
        .cycles = sql_rows_int(row, 7) != 0,
        .may_move = sql_rows_int(row, 8) != 0,
    };
    sequence.is_sampled =
        !promoter->request->is_planned &&
        sample_find_sequence(promoter->request->samples, sequence.name, &sequence.sampled);
    return sequence;
}

static void add_feed(const struct promoter *promoter, struct sequence *sequence,
                     const struct sql_rows *row)
{
    const char *table = sql_rows_text(row, 2);
    const char *column = sql_rows_text(row, 3);
    int64_t own_limit = sql_rows_int(row, 5);
    sequence->is_fed = true;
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
    } else if (sequence->unreadable != NULL && !sequence->is_sampled &&
               !promoter->request->is_planned) {
        item->warning = arena_format(promoter->arena,
                                     "column %s does not hold its values as they are, so it may "
                                     "still be behind: move it with setval",
                                     sequence->unreadable);
    } else if (sql_rows_int(row, 1) != 0) {
        item->warning = "it is near its limit, so it has less than the full gap";
    }
}

/* Its rows show how far the replicated transactions have taken a sequence only if it gives them its
 * own values, and only until it comes round. */
static int64_t margin_of(const struct promoter *promoter, const struct sequence *sequence)
{
    bool rows_tell = sequence->replicated && sequence->unreadable == NULL && !sequence->cycles;
    return sequence_margin(promoter->request, sequence->is_sampled ? &sequence->sampled : NULL,
                           rows_tell ? 0 : sequence->cache);
}

static struct sql_rows *move_round(const struct promoter *promoter, const struct sequence *sequence,
                                   struct error *err)
{
    return sql_query(promoter->db, cycle_query,
                     SQL_ARGS(sql_text(sequence->name), sql_int(sequence->sampled.last),
                              sql_int(sequence->sampled.is_used),
                              sql_int(margin_of(promoter, sequence)), sql_int(promoter->is_repeat)),
                     err);
}

static struct sql_rows *move_on(const struct promoter *promoter, struct sequence *sequence,
                                struct error *err)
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
                               sql_int(sequence->limit), sql_int(margin_of(promoter, sequence)),
                               sql_int(promoter->is_repeat),
                               sequence->is_sampled ? sql_int(sequence->sampled.last) : sql_null(),
                               sql_int(sequence->sampled.is_used)),
                      err);
    }
    sql_rows_free(furthest);
    free(move_query);
    free(furthest_query);
    return moved;
}

static bool move(const struct promoter *promoter, struct sequence *sequence, struct error *err)
{
    struct sql_rows *moved = sequence->cycles && sequence->is_sampled
                                 ? move_round(promoter, sequence, err)
                                 : move_on(promoter, sequence, err);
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
        struct sequence sequence = read_sequence(promoter, rows);
        for (more = sql_rows_next(rows); more && text_equal(sql_rows_text(rows, 0), sequence.name);
             more = sql_rows_next(rows)) {
            add_feed(promoter, &sequence, rows);
        }
        /* One that serves only tables that are left out is not worth a failure. */
        bool is_due =
            sequence.replicated || (sequence.is_sampled && (sequence.may_move || !sequence.is_fed));
        ok = !is_due || move(promoter, &sequence, err);
        buf_free(&sequence.values);
    }
    sql_rows_free(rows);
    return ok;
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
        !move_all(&promoter, err) ||
        !pg_refresh_views(target->db, request->samples, promoter.is_repeat != 0, arena, promotion,
                          err) ||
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
