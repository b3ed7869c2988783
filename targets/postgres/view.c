/* A view is a repeatable-read transaction, whose snapshot other sessions can import. */
#include "base/buf.h"
#include "db/postgres.h"
#include "targets/postgres/connection.h"

/* Each table's layout is read in the view. That should take one plan for all, and no scan of a
 * catalog, whose statistics may be from before the load. */
#define CATALOG_SETTINGS                                                                           \
    "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off"

static const char tables_query[] =
    "SELECT " POSTGRES_TABLE_NAME ", format('%I.%I', n.nspname, c.relname)"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't'"
    " AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'lockstep', 'lockstep_source')"
    " AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"
    " ORDER BY c.oid";

/* Leaves `statement` empty if the queues have no tables here. */
static bool write_lock_statement(struct sql *db, const struct routes *routes, struct buf *statement,
                                 struct error *err)
{
    struct sql_rows *rows = sql_query(db, tables_query, NULL, err);
    while (sql_rows_next(rows)) {
        if (routes_claim(routes, sql_rows_text(rows, 0))) {
            buf_add_format(statement, "%s %s", statement->size == 0 ? "LOCK TABLE" : ",",
                           sql_rows_text(rows, 1));
        }
    }
    if (statement->size > 0) {
        buf_add_text(statement, " IN ACCESS SHARE MODE");
    }
    return sql_rows_end(rows);
}

/* TRUNCATE and a rewriting ALTER TABLE empty a table for older snapshots too, so they are locked
 * out. The locks come first: it is the first query that fixes the moment. */
bool pg_view_begin(struct target *target, const struct routes *routes, struct error *err)
{
    struct sql *db = target->db;
    struct buf lock = {0};
    bool ok = write_lock_statement(db, routes, &lock, err) && sql_begin(db, SQL_READ, err) &&
              (lock.size == 0 || sql_script(db, buf_text(&lock), err)) &&
              sql_script(db, "SELECT 1;" CATALOG_SETTINGS, err);
    buf_free(&lock);
    return ok;
}

char *pg_view_share(struct target *target, const char *folder, struct error *err)
{
    (void)folder;
    char *id = NULL;
    return sql_query_text(target->db, "SELECT pg_export_snapshot()", NULL, &id, err) ? id : NULL;
}
