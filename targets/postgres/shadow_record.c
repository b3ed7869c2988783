/* The table lockstep_shadows. Every write to a shadow table commits with one to its row there,
 * which names the snapshot. So a load that has been taken over can add nothing. */
#include "targets/postgres/shadow.h"

#include "base/crash.h"

#define OF_TABLE " WHERE mcgname = $1 AND table_name = $2"

static void add_found(struct shadow *shadow, struct block_range range)
{
    if (shadow->found_count > 0 && shadow->found[shadow->found_count - 1].end == range.first) {
        shadow->found[shadow->found_count - 1].end = range.end;
    } else {
        shadow->found[shadow->found_count++] = range;
    }
}

bool pg_shadow_find(struct target *target, struct shadow *shadow, const char *design,
                    int64_t *since, int64_t *row_count, struct error *err)
{
    struct sql_rows *rows = sql_query(
        target->db,
        "WITH s AS MATERIALIZED (SELECT * FROM lockstep_shadows" OF_TABLE " FOR UPDATE)"
        " SELECT horizon, row_count, r.* FROM s, unnest(first_blocks, end_blocks) r"
        " WHERE origin = $3 AND design = $4 AND to_regclass(shadow_name) IS NOT NULL ORDER BY 3",
        SQL_ARGS(sql_text(target->group), sql_text(shadow->table->table.name),
                 sql_text(shadow->extent.origin), sql_text(design)),
        err);
    if (rows == NULL) {
        return false;
    }
    shadow->found = arena_alloc(&shadow->arena, sql_rows_count(rows), sizeof *shadow->found);
    while (sql_rows_next(rows)) {
        *since = sql_rows_int(rows, 0);
        *row_count = sql_rows_int(rows, 1);
        add_found(shadow, (struct block_range){sql_rows_int(rows, 2), sql_rows_int(rows, 3)});
    }
    return sql_rows_end(rows);
}

bool pg_shadow_store(struct target *target, const struct shadow *shadow, const char *design,
                     int64_t row_count, struct error *err)
{
    return sql_exec(target->db,
                    "INSERT INTO lockstep_shadows VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
                    " ON CONFLICT (mcgname, table_name) DO UPDATE"
                    " SET snapshot_lsn = $6, horizon = $7, row_count = $8",
                    SQL_ARGS(sql_text(target->group), sql_text(shadow->table->table.name),
                             sql_text(shadow->name), sql_text(design),
                             sql_text(shadow->extent.origin), sql_int(shadow->lsn),
                             sql_int(shadow->extent.horizon), sql_int(row_count)),
                    err);
}

static bool fail_taken_over(struct error *err)
{
    error_record(err, ERROR_UNAVAILABLE, "another command has taken over or dropped its ranges");
    return error_hint(err, "run the load again");
}

bool pg_shadow_add_range(struct target *target, const struct shadow *shadow,
                         struct block_range range, int64_t row_count, struct error *err)
{
    return sql_exec(target->db,
                    "UPDATE lockstep_shadows SET row_count = row_count + $4,"
                    " first_blocks = first_blocks || $5::int8,"
                    " end_blocks = end_blocks || $6::int8" OF_TABLE " AND snapshot_lsn = $3",
                    SQL_ARGS(sql_text(target->group), sql_text(shadow->table->table.name),
                             sql_int(shadow->lsn), sql_int(row_count), sql_int(range.first),
                             sql_int(range.end)),
                    err) &&
           (sql_changed(target->db) == 1 || fail_taken_over(err));
}

bool pg_shadow_check_whole(struct target *target, const struct shadow *shadow, struct sql *db,
                           struct error *err)
{
    bool is_ours = false;
    return sql_query_bool(db,
                          "SELECT count(*) FROM lockstep_shadows" OF_TABLE " AND snapshot_lsn = $3"
                          " AND $4 <= (SELECT sum(e - f) FROM unnest(first_blocks, end_blocks)"
                          "  r (f, e))::int8",
                          SQL_ARGS(sql_text(target->group), sql_text(shadow->table->table.name),
                                   sql_int(shadow->lsn), sql_int(shadow->extent.blocks)),
                          &is_ours, err) &&
           (is_ours || fail_taken_over(err));
}

bool pg_shadow_forget(struct target *target, const char *table, struct error *err)
{
    return sql_run_rows(target->db,
                        sql_query(target->db,
                                  "DELETE FROM lockstep_shadows" OF_TABLE
                                  " RETURNING 'DROP TABLE IF EXISTS ' || shadow_name",
                                  SQL_ARGS(sql_text(target->group), sql_text(table)), err),
                        err);
}

static const char list_query[] =
    "SELECT table_name, EXISTS (SELECT FROM pg_depend d WHERE deptype = 'n'"
    "  AND refclassid <> 'pg_namespace'::regclass AND refobjid <> s.id AND (objid = s.id"
    "   OR objid IN (SELECT objid FROM pg_depend WHERE refobjid = s.id)))::int"
    " FROM lockstep_shadows, LATERAL (SELECT to_regclass(shadow_name)::oid AS id) s"
    " WHERE mcgname = $1";

bool pg_shadow_drop(struct target *target, const struct shadow_filter *filter, struct error *err)
{
    struct sql *db = target->db;
    struct sql_rows *rows = sql_query(db, list_query, SQL_ARGS(sql_text(target->group)), err);
    bool ok = true;
    while (ok && sql_rows_next(rows)) {
        const char *table = sql_rows_text(rows, 0);
        ok =
            (filter != NULL && filter->keeps(filter->context, table, sql_rows_int(rows, 1) != 0)) ||
            (sql_begin(db, SQL_WRITE, err) &&
             sql_finish(db, pg_shadow_forget(target, table, err), err) &&
             CRASH_POINT("shadow.dropped"));
    }
    return sql_rows_end(rows) && ok;
}
