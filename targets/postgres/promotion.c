/* Finds the sequences that a failover moves, and reports on them. */
#include "base/buf.h"
#include "base/text.h"
#include "targets/postgres/connection.h"
#include "targets/postgres/materialized_views.h"
#include "targets/postgres/sandbox.h"
#include "targets/postgres/sequence_move.h"
#include "targets/postgres/table_code.h"
#include "targets/postgres/unsampled.h"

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
    "  '^\\(?nextval\\(''([^'']|'''')*''::regclass\\)(\\)::[a-z]+)?$', true)), NULL, c.oid::int8"
    " FROM link JOIN pg_sequence ON seqrelid = seq"
    " JOIN pg_attribute ON attrelid = rel AND attnum = num JOIN pg_type t ON t.oid = atttypid"
    " JOIN pg_class c ON c.oid = coalesce(pg_partition_root(rel), rel)"
    " JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't'"
    " GROUP BY 1, 2, 3, 4, 5, 6, 7, 10, typcategory"
    " UNION ALL SELECT seqrelid::regclass::text, NULL, NULL, NULL, seqincrement > 0,"
    " CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END, seqcache, seqcycle,"
    " has_table_privilege(seqrelid, 'SELECT') AND has_table_privilege(seqrelid, 'UPDATE'), NULL"
    " FROM pg_sequence ORDER BY 1, 2 NULLS FIRST, 4";

struct promoter {
    struct sql *db;
    const struct promotion_request *request;
    struct arena *arena;
    struct promotion *promotion;
    int64_t is_repeat;
};

/* From its first row, which names no column. */
static struct pg_sequence read_sequence(const struct promoter *promoter, const struct sql_rows *row)
{
    struct pg_sequence sequence = {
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

/* Even a read can run a table's code. */
static bool add_value(const struct promoter *promoter, struct pg_sequence *sequence,
                      int64_t table_oid, const char *query, struct error *err)
{
    struct pg_table_code code;
    if (!pg_table_code_read(promoter->db, table_oid, promoter->arena, &code, err)) {
        return false;
    }
    buf_add_text(&sequence->values, code.in_reads ? ", (SELECT answer FROM " : ", (");
    if (code.in_reads) {
        pg_sandbox_write(&sequence->values, &(struct pg_sandbox_call){.role = code.role,
                                                                      .statement = query,
                                                                      .table_oid = table_oid,
                                                                      .asks = true});
    } else {
        buf_add_text(&sequence->values, query);
    }
    buf_add_text(&sequence->values, ")::numeric");
    return true;
}

static bool add_feed(const struct promoter *promoter, struct pg_sequence *sequence,
                     const struct sql_rows *row, struct error *err)
{
    const char *table = sql_rows_text(row, 2);
    const char *column = sql_rows_text(row, 3);
    int64_t own_limit = sql_rows_int(row, 5);
    sequence->is_fed = true;
    sequence->replicated |= routes_claim(promoter->request->routes, sql_rows_text(row, 1));
    if (sql_rows_int(row, 7) == 0) {
        sequence->unreadable = arena_format(promoter->arena, "%s.%s", table, column);
        return true;
    }
    int64_t widest = sql_rows_int(row, 6);
    if (sequence->ascending ? sequence->limit > widest : sequence->limit < -widest - 1) {
        sequence->limit = sequence->ascending ? widest : -widest - 1;
    }
    /* A value past the sequence's end can never be in its way. */
    const char *query =
        arena_format(promoter->arena, "SELECT %s(%s)::numeric FROM %s WHERE %s %s %" PRId64,
                     sequence->ascending ? "max" : "min", column, table, column,
                     sequence->ascending ? "<=" : ">=", own_limit);
    return add_value(promoter, sequence, sql_rows_int(row, 9), query, err);
}

static void report(const struct promoter *promoter, const struct pg_sequence *sequence,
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
        item->warning = "it is near its limit, so it is advanced by less than sequence_gap";
    }
}

static bool move(const struct promoter *promoter, struct pg_sequence *sequence, struct error *err)
{
    struct sql_rows *moved =
        pg_sequence_move(promoter->db, promoter->request, promoter->is_repeat != 0, sequence, err);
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
        struct pg_sequence sequence = read_sequence(promoter, rows);
        for (more = sql_rows_next(rows); more && text_equal(sql_rows_text(rows, 0), sequence.name);
             more = sql_rows_next(rows)) {
            ok = ok && add_feed(promoter, &sequence, rows, err);
        }
        /* One that serves only tables that are left out is not worth a failure. */
        bool is_due =
            sequence.replicated || (sequence.is_sampled && (sequence.may_move || !sequence.is_fed));
        ok = ok && (!is_due || move(promoter, &sequence, err));
        buf_free(&sequence.values);
    }
    sql_rows_free(rows);
    return ok;
}

/* Killed part way, it has recorded nothing, and a repeat moves the rest. The record's commit also
 * flushes the moves before it. */
static bool promote(struct target *target, const struct promotion_request *request,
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

bool pg_target_promote(struct target *target, const struct promotion_request *request,
                       struct arena *arena, struct promotion *promotion, struct error *err)
{
    struct facts samples = {0};
    struct promotion_request completed = *request;
    completed.samples = &samples;
    bool ok = pg_complete_samples(target, request->samples, &samples, err) &&
              promote(target, &completed, arena, promotion, err);
    facts_free(&samples);
    return ok;
}
