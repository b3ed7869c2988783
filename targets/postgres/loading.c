/* One table's copy, in one transaction: a crash at any line leaves the table, its indexes and the
 * record of its copy as they were. */
#include "targets/postgres/loading.h"

#include "base/buf.h"
#include "base/mem.h"
#include "targets/postgres/attempt.h"
#include "targets/postgres/connection.h"
#include "targets/postgres/copy_in.h"
#include "targets/postgres/plain_read.h"
#include "targets/postgres/prepare.h"
#include "targets/postgres/sandbox.h"
#include "targets/postgres/shadow.h"

#include <stdlib.h>

/* Below it, frozen rows and indexes that are built afterwards save less than they cost. */
#define REBUILD_FROM_BYTES ((int64_t)MEBIBYTE)

struct pg_load {
    struct arena arena;
    struct pg_layout layout;
    struct pg_copy_in *copy; /* NULL if the rows came with the files of a shadow table. */
    struct buf rebuild;      /* Makes the indexes that were dropped. */
};

/* The statements that drop and make each index of which nothing else would be lost: no comment,
 * tablespace, role or setting, and nothing that depends on it, such as a foreign key. A trigger
 * that fires even for a replica might need them, so its table keeps them all. */
static const char index_query[] =
    "SELECT CASE WHEN k.oid IS NULL THEN format('DROP INDEX %s;', x.oid::regclass)"
    "  ELSE format('ALTER TABLE ONLY %s DROP CONSTRAINT %I;', t.oid::regclass, k.conname) END,"
    " CASE WHEN k.oid IS NULL THEN pg_get_indexdef(x.oid) || ';'"
    "  ELSE format('ALTER TABLE ONLY %s ADD CONSTRAINT %I %s;', t.oid::regclass, k.conname,"
    "   pg_get_constraintdef(k.oid)) END"
    " FROM pg_class t JOIN pg_index i ON i.indrelid = t.oid JOIN pg_class x ON x.oid = i.indexrelid"
    " LEFT JOIN pg_constraint k ON k.conindid = x.oid AND k.contype IN ('p', 'u', 'x')"
    " WHERE t.oid = $1::int8::oid AND t.relkind = 'r' AND NOT t.relispartition"
    " AND pg_has_role(t.relowner, 'USAGE') AND has_schema_privilege(t.relnamespace, 'CREATE')"
    " AND i.indisvalid AND NOT i.indisclustered AND NOT i.indisreplident AND x.reltablespace = 0"
    " AND (k.oid IS NULL OR (x.reloptions IS NULL AND k.contype <> 'x'))"
    " AND obj_description(x.oid, 'pg_class') IS NULL"
    " AND obj_description(k.oid, 'pg_constraint') IS NULL"
    " AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = x.oid AND attstattarget >= 0)"
    " AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgenabled IN ('A', 'R'))"
    " AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'n' AND refobjid IN (x.oid, k.oid))"
    " AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'x' AND objid = x.oid)"
    " ORDER BY x.oid";

/* Not prepared: the server looks through all of a session's statements whenever a table changes. */
static bool any_row(struct sql *db, const struct pg_layout *layout, bool *found, struct error *err)
{
    if (layout->code.in_reads) {
        return pg_plain_has_rows(db, layout, found, err);
    }
    char *query = mem_format("SELECT 1 FROM %s LIMIT 1", layout->rows);
    PGresult *result = postgres_exec(db, query);
    bool ok = PQresultStatus(result) == PGRES_TUPLES_OK || postgres_fail(db, result, err);
    *found = ok && PQntuples(result) > 0;
    PQclear(result);
    free(query);
    return ok;
}

/* In an extension's configuration table, a copy may replace what the extension's script has made:
 * the rows outside its filter, and those from the script's own transaction. */
static bool any_users_row(struct sql *db, const struct pg_layout *layout, bool *found,
                          struct error *err)
{
    struct sql_rows *query =
        sql_query(db,
                  "SELECT format('SELECT 1 FROM (SELECT xmin AS xid FROM %s %s) r WHERE NOT xid = "
                  "%L LIMIT 1',"
                  " $2::text, extcondition[array_position(extconfig, $1::int8::oid)], xmin)"
                  " FROM pg_extension WHERE $1::int8::oid = ANY (extconfig)",
                  SQL_ARGS(sql_int(layout->oid), sql_text(layout->rows)), err);
    bool ok = query != NULL;
    if (ok && sql_rows_next(query)) {
        ok = sql_query_bool(db, sql_rows_text(query, 0), NULL, found, err);
    } else {
        ok = ok && any_row(db, layout, found, err);
    }
    sql_rows_free(query);
    return ok;
}

bool pg_has_rows(struct target *target, const char *table, bool *has_rows, struct error *err)
{
    struct arena arena = {0};
    struct pg_layout layout;
    int64_t oid = 0;
    bool ok = postgres_find_table(target->db, table, &oid, NULL, err);
    if (ok && oid != 0) {
        ok = pg_layout_read(target->db, table, &arena, &layout, err) &&
             any_users_row(target->db, &layout, has_rows, err);
    }
    arena_free(&arena);
    return ok;
}

/* Sorting the rows once is several times faster than putting each into every index. */
static bool drop_indexes(struct sql *db, struct pg_load *load, struct error *err)
{
    struct sql_rows *rows = sql_query(db, index_query, SQL_ARGS(sql_int(load->layout.oid)), err);
    bool ok = rows != NULL && sql_script(db, "SET LOCAL default_tablespace = ''", err);
    while (ok && sql_rows_next(rows)) {
        struct pg_refusal refusal;
        ok = pg_attempt(db, sql_rows_text(rows, 0), &refusal, err);
        if (ok && !refusal.refused) {
            buf_add_text(&load->rebuild, sql_rows_text(rows, 1));
        }
    }
    sql_rows_free(rows);
    return ok;
}

static bool try_on_table(struct sql *db, struct pg_load *load, const char *verb, const char *rest,
                         bool *done, struct error *err)
{
    struct pg_refusal refusal;
    const char *statement = arena_format(&load->arena, "%s %s%s", verb, load->layout.rows, rest);
    struct buf script = {0};
    pg_sandbox_add_script(&script, load->layout.code.role, 0, statement);
    bool ok = pg_attempt(db, buf_text(&script), &refusal, err);
    buf_free(&script);
    *done = ok && !refusal.refused;
    return ok;
}

static bool check_replaceable(struct sql *db, const struct pg_layout *layout, bool replace,
                              bool *has_rows, struct error *err)
{
    bool is_in_use = false;
    if (!any_row(db, layout, has_rows, err) ||
        (*has_rows && !replace && !any_users_row(db, layout, &is_in_use, err))) {
        return false;
    }
    if (is_in_use) {
        error_record(err, ERROR_INPUT, "table %s already has rows in the target", layout->name);
        return error_hint(err, "to replace them, load with --truncate");
    }
    return true;
}

/* An empty table is truncated for a large copy, since only then may COPY write frozen rows. Under a
 * foreign key TRUNCATE is refused, and CASCADE would empty other tables; nor is a reader waited
 * for. DELETE serves in both cases, and a replica's session lets it cascade nowhere. */
static bool make_room(struct sql *db, struct pg_load *load, const struct definition *table,
                      bool replace, bool *truncated, struct error *err)
{
    const struct pg_layout *layout = &load->layout;
    bool has_rows = false;
    bool alone = false;
    if (!check_replaceable(db, layout, replace, &has_rows, err)) {
        return false;
    }
    bool is_large = table->estimated_bytes >= REBUILD_FROM_BYTES;
    if (!has_rows && !is_large) {
        return true;
    }
    bool ok = try_on_table(db, load, "LOCK", " IN ACCESS EXCLUSIVE MODE NOWAIT", &alone, err) &&
              (!alone || try_on_table(db, load, "TRUNCATE", "", truncated, err));
    if (ok && has_rows && !*truncated) {
        ok = pg_sandbox_script(db, layout->code.role, layout->oid,
                               arena_format(&load->arena, "DELETE FROM %s", layout->rows), err);
    }
    bool rebuild = alone && layout->code.role == NULL && is_large;
    return ok && (!rebuild || drop_indexes(db, load, err));
}

/* Planning the catalog queries anew for each table would take longer than copying a small one. */
bool pg_load_begin_transaction(struct target *target, enum sql_access access, struct error *err)
{
    return sql_begin(target->db, access, err) &&
           sql_script(target->db, "SET LOCAL plan_cache_mode = force_generic_plan", err) &&
           sql_exec(target->db, "SELECT pg_advisory_xact_lock_shared(lockstep.queue_lock($1, $2))",
                    SQL_ARGS(sql_text(target->group), sql_text(TARGET_COPIES)), err);
}

bool pg_load_begin(struct target *target, const struct definition *table,
                   const struct url_scheme *source_scheme, bool replace, struct rows_sink *sink,
                   struct error *err)
{
    struct sql *db = target->db;
    struct pg_load *load = mem_zeroed(1, sizeof *load);
    pg_target_of(target)->load = load;
    bool truncated = false;
    if (!pg_prepare_to_load(pg_target_of(target), table->table.name, &load->arena, &load->layout,
                            err) ||
        !make_room(db, load, table, replace, &truncated, err)) {
        return false;
    }
    bool freeze = truncated && !load->layout.partitioned;
    load->copy = pg_copy_in_new(db, &load->layout, table, source_scheme, freeze, sink, err);
    return load->copy != NULL;
}

bool pg_load_begin_swap(struct target *target, const struct shadow *shadow, bool replace,
                        bool *swapped, struct error *err)
{
    struct pg_load *load = mem_zeroed(1, sizeof *load);
    pg_target_of(target)->load = load;
    bool has_rows = false;
    if (!pg_prepare_to_load(pg_target_of(target), target->copying, &load->arena, &load->layout,
                            err)) {
        return false;
    }
    buf_add_format(&load->rebuild, "REINDEX TABLE %s;", load->layout.quoted);
    return check_replaceable(target->db, &load->layout, replace, &has_rows, err) &&
           pg_shadow_swap_files(target, &load->layout, shadow, swapped, err);
}

bool pg_load_commit(struct target *target, lsn_t lsn, struct error *err)
{
    struct sql *db = target->db;
    struct pg_load *load = pg_target_of(target)->load;
    /* Without statistics, the first changes applied could each scan the table. */
    buf_add_format(&load->rebuild, "ANALYZE %s", load->layout.quoted);
    bool ok = (load->copy == NULL || pg_copy_in_finish(load->copy, err)) &&
              sql_script(db, buf_text(&load->rebuild), err) &&
              pg_prepare_finish(pg_target_of(target), err) &&
              (lsn == COPY_PENDING || pg_shadow_forget(target, target->copying, err)) &&
              target_store_copy(target, lsn, err);
    pg_load_abandon(target);
    return sql_finish(db, ok, err);
}

void pg_load_abandon(struct target *target)
{
    struct pg_load *load = pg_target_of(target)->load;
    if (load != NULL) {
        pg_copy_in_free(load->copy);
        buf_free(&load->rebuild);
        arena_free(&load->arena);
        free(load);
        pg_target_of(target)->load = NULL;
    }
}
