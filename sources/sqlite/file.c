#include "sources/sqlite/file.h"

#include "base/mem.h"
#include "sources/sqlite/changelog.h"

#include <ctype.h>
#include <stdlib.h>

/* The version is kept here and not in lockstep_format, which a file has once for all groups. */
static const char *const layout[] = {
    "CREATE TABLE @state (version INTEGER, mcgname TEXT, identity TEXT, losses INTEGER)",
    "CREATE INDEX @rivals ON @log (rival) WHERE rival IS NOT NULL",
    "CREATE TABLE @cuts (lsn INTEGER PRIMARY KEY)",
    "CREATE TABLE @slots (name TEXT PRIMARY KEY, lsn INTEGER) WITHOUT ROWID",
    "CREATE TABLE @tables (id INTEGER PRIMARY KEY, name TEXT, shape INTEGER, definition TEXT,"
    " indexes TEXT, triggers TEXT, history TEXT DEFAULT (hex(randomblob(8))), loss TEXT)",
    "CREATE TABLE @shapes (shape INTEGER PRIMARY KEY, lineage INTEGER, name TEXT,"
    " id_count INTEGER)",
    "CREATE TABLE @columns (shape INTEGER, position INTEGER, name TEXT, type TEXT, in_key INTEGER,"
    " in_unique INTEGER, PRIMARY KEY (shape, position)) WITHOUT ROWID",
    "INSERT INTO @log DEFAULT VALUES",
};

static const char *expand(struct sqlite_source *sqlite, const char *text)
{
    sqlite->text.size = 0;
    for (; *text != '\0'; text++) {
        if (*text == '@') {
            buf_add_text(&sqlite->text, sqlite->prefix);
        } else {
            buf_add_char(&sqlite->text, *text);
        }
    }
    return buf_text(&sqlite->text);
}

bool sqlite_source_exec(struct sqlite_source *sqlite, const char *text, const struct sql_arg *args,
                        struct error *err)
{
    return sql_exec(sqlite->db, expand(sqlite, text), args, err);
}

struct sql_rows *sqlite_source_query(struct sqlite_source *sqlite, const char *text,
                                     const struct sql_arg *args, struct error *err)
{
    return sql_query(sqlite->db, expand(sqlite, text), args, err);
}

bool sqlite_source_query_int(struct sqlite_source *sqlite, const char *text,
                             const struct sql_arg *args, int64_t *result, struct error *err)
{
    return sql_query_int(sqlite->db, expand(sqlite, text), args, result, err);
}

sqlite3_stmt *sqlite_source_prepare(struct sqlite_source *sqlite, const char *text,
                                    struct error *err)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(sqlite_handle(sqlite->db), expand(sqlite, text), -1, &statement, NULL) !=
        SQLITE_OK) {
        sqlite_fail(sqlite->db, err);
    }
    return statement;
}

bool sqlite_source_has(struct sqlite_source *sqlite, const char *name, bool *has, struct error *err)
{
    return sql_query_bool(sqlite->db, "SELECT 1 FROM sqlite_schema WHERE name = $1 || $2",
                          SQL_ARGS(sql_text(sqlite->prefix), sql_text(name)), has, err);
}

bool sqlite_source_is_installed(struct sqlite_source *sqlite, bool *installed, struct error *err)
{
    int64_t version = 0;
    if (!sqlite_source_has(sqlite, "state", installed, err) ||
        (*installed &&
         !sqlite_source_query_int(sqlite, "SELECT version FROM @state", NULL, &version, err))) {
        return false;
    }
    if (version > LOG_FORMAT_WITH_BARRIERS) {
        error_record(err, ERROR_INPUT,
                     "%s has change log format %" PRId64 ", newer than this program's %d",
                     sql_name(sqlite->db), version, LOG_FORMAT_WITH_BARRIERS);
        return error_hint(err, "upgrade lockstep; nothing was changed");
    }
    return true;
}

bool sqlite_source_require_installed(struct sqlite_source *sqlite, struct error *err)
{
    bool installed = false;
    if (!sqlite_source_is_installed(sqlite, &installed, err)) {
        return false;
    }
    if (!installed) {
        error_record(err, ERROR_INCONSISTENT,
                     "%s has no change log for group %s: it was removed, or this is another file",
                     sql_name(sqlite->db), sqlite->group);
        return error_hint(err, LOG_START_AFRESH_HINT, sqlite->group);
    }
    return true;
}

/* The log has no constraint that a trigger could break, so the application's conflict clause,
 * which overrides a trigger's own, has nothing to act on. Its newest entry is never pruned, so its
 * sequence only rises without AUTOINCREMENT, whose table could not be dropped again. */
static bool create_log(struct sqlite_source *sqlite, size_t width, struct error *err)
{
    struct buf text = {0};
    buf_add_text(&text, "CREATE TABLE @log (seq INTEGER PRIMARY KEY,"
                        " tag DEFAULT (random() & " LOG_TAG_MASK_SQL "),"
                        " day DEFAULT (julianday('now')), shape, kind, rival, v0");
    for (size_t i = 1; i < width; i++) {
        buf_add_format(&text, ", v%zu", i);
    }
    buf_add_char(&text, ')');
    bool ok = sqlite_source_exec(sqlite, buf_text(&text), NULL, err);
    buf_free(&text);
    return ok;
}

bool sqlite_source_install(struct sqlite_source *sqlite, size_t width, struct error *err)
{
    bool installed = false;
    if (!sqlite_source_is_installed(sqlite, &installed, err)) {
        return false;
    }
    if (installed) {
        return true;
    }
    bool ok = sqlite_source_drop_objects(sqlite, "", err) && create_log(sqlite, width, err);
    for (size_t i = 0; ok && i < COUNT_OF(layout); i++) {
        ok = sqlite_source_exec(sqlite, layout[i], NULL, err);
    }
    return ok && sqlite_source_exec(
                     sqlite, "INSERT INTO @state VALUES ($1, $2, lower(hex(randomblob(12))), 0)",
                     SQL_ARGS(sql_int(LOG_FORMAT_PLAIN), sql_text(sqlite->group)), err);
}

bool sqlite_source_drop_objects(struct sqlite_source *sqlite, const char *stem, struct error *err)
{
    struct sql_rows *rows =
        sqlite_source_query(sqlite,
                            "SELECT printf('DROP %s \"%w\"', type, name) FROM sqlite_schema"
                            " WHERE name GLOB '@' || $1 || '*' ORDER BY type = 'table'",
                            SQL_ARGS(sql_text(stem)), err);
    return sql_run_rows(sqlite->db, rows, err);
}

bool sqlite_source_check_in_place(struct sqlite_source *sqlite, struct error *err)
{
    int moved = 0;
    sqlite3_file_control(sqlite_handle(sqlite->db), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved) {
        error_record(err, ERROR_UNAVAILABLE, "%s was removed or replaced", sql_name(sqlite->db));
        return error_hint(err, "if it has moved, run: lockstep modify %s source=PATH",
                          sqlite->group);
    }
    return true;
}

char *sqlite_source_prefix(const char *token)
{
    struct buf prefix = {0};
    buf_add_text(&prefix, "lockstep_");
    for (const unsigned char *c = (const unsigned char *)token; *c != '\0'; c++) {
        buf_add_format(&prefix, islower(*c) || isdigit(*c) ? "%c" : "%02x", *c);
    }
    buf_add_char(&prefix, '_');
    return buf_take(&prefix);
}

struct source *sqlite_source_open(const struct url *url, const struct source_options *options,
                                  struct error *err)
{
    struct sql *db = sqlite_open(url->location, SQLITE_MODE_WRITE, options->timeout_ms, err);
    if (db == NULL) {
        if (err->kind == ERROR_FAILED) {
            err->kind = ERROR_UNAVAILABLE;
            error_record_hint(err, "put the file back, or run: lockstep modify %s source=PATH",
                              options->group);
        }
        return NULL;
    }
    sqlite_checkpoint_after_commits(db, false);
    struct sqlite_source *sqlite = mem_alloc(sizeof *sqlite);
    *sqlite = (struct sqlite_source){
        .base.catalog = db,
        .db = db,
        .group = mem_strdup(options->group),
        .prefix = sqlite_source_prefix(options->token),
        .target = options->target,
        .timeout_ms = options->timeout_ms,
        .patience_ms = options->timeout_ms / 2, /* The rest is for the write lock. */
        .ddl = options->ddl,
        .checked_schema = -1,
    };
    sqlite_yield_to_others(db, sqlite->patience_ms);
    bool installed = false;
    /* Sorting a huge transaction must spill to disk. */
    if (!sql_script(db, "PRAGMA temp_store = FILE", err) ||
        !sqlite_source_is_installed(sqlite, &installed, err)) {
        sqlite_source_close(&sqlite->base);
        return NULL;
    }
    return &sqlite->base;
}

void sqlite_source_close(struct source *source)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    sql_close(sqlite->db);
    buf_free(&sqlite->text);
    free(sqlite->group);
    free(sqlite->prefix);
    free(sqlite);
}

bool sqlite_source_identify(struct source *source, char **identity, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    bool installed = false;
    if (!sqlite_source_check_in_place(sqlite, err) ||
        !sqlite_source_is_installed(sqlite, &installed, err)) {
        return false;
    }
    struct sql_rows *rows =
        sqlite_source_query(sqlite,
                            installed ? "SELECT 'SQLite change log ' || max(identity) FROM @state"
                                      : "SELECT 'SQLite file with no change log'",
                            NULL, err);
    if (rows == NULL) {
        return false;
    }
    sql_rows_next(rows);
    *identity = mem_strdup(sql_rows_text(rows, 0));
    sql_rows_free(rows);
    return true;
}

bool sqlite_source_remove(struct source *source, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    int64_t count = 0;
    if (!sqlite_source_query_int(sqlite, "SELECT count(*) FROM sqlite_schema WHERE name GLOB '@*'",
                                 NULL, &count, err)) {
        return false;
    }
    return count == 0 || (sql_begin(sqlite->db, SQL_WRITE, err) &&
                          sql_finish(sqlite->db, sqlite_source_drop_objects(sqlite, "", err), err));
}
