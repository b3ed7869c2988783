#include "targets/postgres/loading.h"

#include "base/buf.h"
#include "db/postgres.h"
#include "db/postgres/money.h"
#include "targets/backend.h"
#include "targets/postgres/dump.h"
#include "targets/postgres/restore.h"
#include "targets/postgres/settings.h"

#include <stdlib.h>
#include <string.h>

enum {
    SOURCE_TIMEOUT_MS = 30000,
};

/* Adds a table, the extension that makes it if one does, and all that would be dropped with it:
 * partitions, indexes, constraints, defaults, sequences, triggers, policies. */
static bool add_parts(struct sql *source, const char *table, struct map *parts, struct error *err)
{
    static const char query[] =
        "WITH RECURSIVE part(catalog, id) AS (SELECT 'pg_class'::regclass::oid, $1::int8::oid"
        " UNION SELECT d.classid, d.objid FROM part JOIN pg_depend d"
        " ON d.refclassid = part.catalog AND d.refobjid = part.id AND d.deptype IN ('a', 'i'))"
        " SELECT catalog::int8, id::int8 FROM part UNION ALL"
        " SELECT tableoid::int8, oid::int8 FROM pg_extension WHERE $1::int8::oid = ANY (extconfig)";
    int64_t oid = 0;
    struct sql_rows *rows = postgres_find_table(source, table, &oid, NULL, err)
                                ? sql_query(source, query, SQL_ARGS(sql_int(oid)), err)
                                : NULL;
    while (sql_rows_next(rows)) {
        struct pg_address address = {(uint32_t)sql_rows_int(rows, 0),
                                     (uint32_t)sql_rows_int(rows, 1)};
        map_put(parts, &address, sizeof address, parts);
    }
    return sql_rows_end(rows);
}

/* Judged by all of the source's tables, since one load may be of only a few. */
static bool has_none(struct sql *db, struct sql *source, bool *none, struct error *err)
{
#define USER_TABLES                                                                                \
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"                               \
    " WHERE c.relkind IN ('r', 'p') AND n.nspname !~ "                                             \
    "'^(pg_|information_schema$|lockstep(_source)?$)'"                                             \
    " AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass"              \
    " AND d.objid = c.oid AND d.deptype = 'e')"
    struct sql_rows *names =
        sql_query(source, "SELECT array_agg(" POSTGRES_TABLE_NAME ")::text" USER_TABLES, NULL, err);
    int64_t count = 0;
    bool ok = sql_rows_next(names) &&
              sql_query_int(db,
                            "SELECT count(*)" USER_TABLES " AND " POSTGRES_TABLE_NAME
                            " = ANY ($1::text::text[])",
                            SQL_ARGS(sql_text(sql_rows_text(names, 0))), &count, err);
    sql_rows_free(names);
    *none = count == 0;
    return ok;
}

static bool check_created(struct sql *db, const struct pg_restore_log *log, struct error *err)
{
    for (size_t i = log->unfinished_count; i < log->table_count; i++) {
        const char *name = log->tables[i];
        int64_t oid = 0;
        if (!postgres_find_table(db, name, &oid, NULL, err)) {
            return false;
        }
        if (oid == 0) {
            error_record(err, ERROR_FAILED, "table %s could not be made from the source's schema",
                         name);
            return error_hint(err, "grant the source's user SELECT on it, make sure that nothing "
                                   "else at the target has its name, or create it there yourself");
        }
    }
    return true;
}

static char *read_schema(struct sql *source, const struct url *url, struct pg_restore_log *log,
                         struct map *parts, struct error *err)
{
    bool ok = log->whole || has_none(log->target->db, source, &log->whole, err);
    for (size_t i = 0; ok && i < log->table_count; i++) {
        ok = add_parts(source, log->tables[i], parts, err);
    }
    char *text = ok ? pg_dump_schema(source, url, false, err) : NULL;
    if (text == NULL || strstr(text, "'::\"money\"") == NULL) {
        return text;
    }
    /* Our sessions read money only as they write it. Poolers refuse the option that asks for that,
     * so it is given only where it matters. */
    free(text);
    return postgres_check_money_constants(source, log->target->db, err)
               ? pg_dump_schema(source, url, true, err)
               : NULL;
}

static bool create_from_dump(struct sql *source, const struct schema_origin *origin,
                             struct pg_restore_log *log, struct error *err)
{
    struct sql *db = log->target->db;
    struct map parts = {0};
    char *text = read_schema(source, origin->url, log, &parts, err);
    bool ok =
        text != NULL && origin->confirm(origin->context, err) && sql_begin(db, SQL_WRITE, err);
    if (ok) {
        struct pg_script script;
        pg_script_parse(&script, text);
        ok = pg_restore(log, &script, &parts, err) && check_created(db, log, err) &&
             pg_restore_log_end(log, err);
        ok = sql_finish(db, ok, err);
        pg_script_free(&script);
    }
    free(text);
    map_free(&parts, NULL);
    return ok;
}

static bool find_missing(struct pg_restore_log *log, const struct definitions *tables,
                         struct error *err)
{
    bool ok = pg_restore_log_read(log, err);
    for (size_t i = 0; ok && i < tables->count; i++) {
        int64_t oid = 0;
        ok = postgres_find_table(log->target->db, tables->items[i].table.name, &oid, NULL, err);
        if (oid == 0) {
            pg_restore_log_add_table(log, tables->items[i].table.name);
        }
    }
    return ok;
}

/* Settings come first: they say which search_path the schema's functions expect. A source with
 * no tables may still have types and functions. */
bool pg_create_tables(struct target *target, const struct schema_origin *source,
                      const struct definitions *tables, struct error *err)
{
    const struct postgres_options options = {.application = "lockstep load",
                                             .connect_timeout_ms = SOURCE_TIMEOUT_MS};
    struct pg_restore_log log = {.target = target};
    struct sql *db = postgres_open(source->url, &options, err);
    bool ok =
        db != NULL && pg_settings_carry(target, db, err) && find_missing(&log, tables, err) &&
        ((log.table_count == 0 && tables->count > 0) || create_from_dump(db, source, &log, err));
    sql_close(db);
    pg_restore_log_free(&log);
    return ok || error_wrap(err, "cannot create the target's tables");
}
