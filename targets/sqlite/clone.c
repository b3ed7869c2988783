/* Gives the target a SQLite source's schema, from the source's own statements.
 *
 * Triggers and foreign keys are created like the rest. They are switched off for our connections
 * alone, so they never act on an applied change, and always act for the application. */
#include "audit/virtual_table.h"
#include "base/log.h"
#include "base/text.h"
#include "targets/sqlite/connection.h"

struct clone {
    struct target *target;
    struct sql *source;
    const struct definitions *tables;
};

/* A row of this query is an `object` below. Tables and views come before the virtual tables that
 * may read them. The rest keep the source's order, which decides that of a table's triggers. */
static const char objects_query[] =
    "SELECT type, name, tbl_name, sql FROM sqlite_schema"
    " WHERE sql IS NOT NULL AND lower(name) NOT GLOB 'sqlite_*'"
    " AND lower(name) NOT GLOB 'lockstep_*'"
    " ORDER BY type IN ('index', 'trigger'), type = 'table' AND rootpage = 0, rowid";

enum {
    OBJECT_TYPE,
    OBJECT_NAME,
    OBJECT_TABLE,
    OBJECT_SQL,
};

static bool is_due(const struct clone *clone, const char *table)
{
    for (size_t i = 0; i < clone->tables->count; i++) {
        if (sqlite3_stricmp(clone->tables->items[i].table.name, table) == 0) {
            return true;
        }
    }
    return false;
}

/* Triggers have names of their own; the other kinds share theirs. */
static bool target_has(const struct clone *clone, const char *type, const char *name, bool *has,
                       struct error *err)
{
    return sql_query_bool(clone->target->db,
                          "SELECT count(*) FROM sqlite_schema WHERE name = $2 COLLATE NOCASE"
                          " AND (type = 'trigger') = ($1 = 'trigger')",
                          SQL_ARGS(sql_text(type), sql_text(name)), has, err);
}

/* What holds no rows of its own comes with any load, once the table that it needs is there. */
static bool is_wanted(const struct clone *clone, const struct sql_rows *object, bool *wanted,
                      struct error *err)
{
    const char *type = sql_rows_text(object, OBJECT_TYPE);
    const char *name = sql_rows_text(object, OBJECT_NAME);
    bool exists = false;
    if (!target_has(clone, type, name, &exists, err)) {
        return false;
    }
    *wanted = !exists;
    if (exists || text_equal(type, "view")) {
        return true;
    }
    if (!text_equal(type, "table")) {
        return target_has(clone, "table", sql_rows_text(object, OBJECT_TABLE), wanted, err);
    }
    *wanted = is_due(clone, name) ||
              virtual_table_is_derived(virtual_table_kind(sql_rows_text(object, OBJECT_SQL)));
    return true;
}

static bool copy_search_options(const struct clone *clone, const char *table, struct error *err)
{
    return sql_run_rows(clone->target->db, sqlite_list_search_options(clone->source, table, err),
                        err);
}

/* SQLite makes a full-text index even if the table that it reads is missing. */
static bool check_content(const struct clone *clone, const char *table, struct error *err)
{
    char *probe = sqlite3_mprintf("SELECT * FROM \"%w\" LIMIT 1", table);
    char *drop = sqlite3_mprintf("DROP TABLE \"%w\"", table);
    struct error ignored;
    bool ok = sql_script(clone->target->db, probe, err);
    if (!ok) {
        (void)sql_script(clone->target->db, drop, &ignored);
    }
    sqlite3_free(drop);
    sqlite3_free(probe);
    return ok;
}

/* Rows cannot arrive without their table. Anything else that is missing is the audit's to name. */
static bool create_object(const struct clone *clone, const struct sql_rows *object,
                          struct error *err)
{
    const char *type = sql_rows_text(object, OBJECT_TYPE);
    const char *name = sql_rows_text(object, OBJECT_NAME);
    const char *text = sql_rows_text(object, OBJECT_SQL);
    if (sql_exec(clone->target->db, text, NULL, err) &&
        (virtual_table_kind(text) != VIRTUAL_TEXT_INDEX || check_content(clone, name, err))) {
        return !virtual_table_uses(text, "fts5") || copy_search_options(clone, name, err);
    }
    if (err->kind != ERROR_FAILED) {
        return error_wrap(err, "creating %s %s", type, name);
    }
    if (text_equal(type, "table") && is_due(clone, name)) {
        err->kind = ERROR_INPUT;
        error_record_context(err, "table %s cannot be created at the target", name);
        return error_hint(err, "Lockstep lacks the application's own collations, functions and "
                               "tokenizers: change the table, or add it to ignore_tables");
    }
    log_warning("%s %s cannot be created at the target: %s", type, name, err->message);
    return true;
}

static bool create_objects(const struct clone *clone, struct error *err)
{
    struct sql_rows *object = sql_query(clone->source, objects_query, NULL, err);
    bool ok = object != NULL;
    while (ok && sql_rows_next(object)) {
        bool wanted = false;
        ok = is_wanted(clone, object, &wanted, err) &&
             (!wanted || create_object(clone, object, err));
    }
    sql_rows_free(object);
    return ok;
}

static bool copy_header_field(const struct clone *clone, const char *pragma, struct error *err)
{
    int64_t value = 0;
    if (!sql_query_int(clone->source, pragma, NULL, &value, err)) {
        return false;
    }
    char *text = sqlite3_mprintf("%s = %lld", pragma, (long long)value);
    bool ok = value == 0 || sql_script(clone->target->db, text, err);
    sqlite3_free(text);
    return ok;
}

static bool copy_sequences(const struct clone *clone, struct error *err)
{
    int64_t has_any = 0;
    bool ok = sql_query_int(clone->source,
                            "SELECT count(*) FROM sqlite_schema WHERE name = 'sqlite_sequence'",
                            NULL, &has_any, err);
    if (!ok || has_any == 0) {
        return ok;
    }
    struct sql_rows *rows =
        sql_query(clone->source, "SELECT name, seq FROM sqlite_sequence", NULL, err);
    ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        const struct sequence_value value = {sql_rows_text(rows, 0), sql_rows_int(rows, 1),
                                             .is_used = true};
        bool exists = false;
        ok = value.name == NULL || !is_due(clone, value.name) ||
             sqlite_target_carry_sequence(clone->target, &value, false, &exists, err);
    }
    sql_rows_free(rows);
    return ok;
}

bool sqlite_target_create_tables(struct target *target, const struct schema_origin *source,
                                 const struct definitions *tables, struct error *err)
{
    enum {
        SOURCE_TIMEOUT_MS = 30000
    };
    struct clone clone = {
        target, sqlite_open(source->url->location, SQLITE_MODE_READ, SOURCE_TIMEOUT_MS, err),
        tables};
    bool ok = clone.source != NULL && sql_begin(clone.source, SQL_READ, err) &&
              sql_begin(target->db, SQL_WRITE, err);
    if (ok) {
        /* The source's statements may have strings in double quotes. */
        sqlite3_db_config(sqlite_handle(target->db), SQLITE_DBCONFIG_DQS_DDL, 1, NULL);
        ok = create_objects(&clone, err) && copy_sequences(&clone, err) &&
             copy_header_field(&clone, "PRAGMA user_version", err) &&
             copy_header_field(&clone, "PRAGMA application_id", err) &&
             source->confirm(source->context, err);
        sqlite3_db_config(sqlite_handle(target->db), SQLITE_DBCONFIG_DQS_DDL, 0, NULL);
        ok = sql_finish(target->db, ok, err);
    }
    sql_close(clone.source);
    return ok;
}
