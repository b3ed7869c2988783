/* Opening and closing a file, and what its errors mean. */
#include "db/sqlite/connection.h"

#include "base/mem.h"
#include "base/path.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool log_has_content(sqlite3 *handle)
{
    const char *file = sqlite3_db_filename(handle, "main");
    struct stat info;
    return file != NULL && stat(sqlite3_filename_wal(file), &info) == 0 && info.st_size > 0;
}

static void close_connection(struct sql *db)
{
    struct sqlite_connection *conn = sqlite_connection(db);
    sqlite_rollback(db);
    sqlite_forget_statements(conn);
    /* The last connection to close moves the log into the file and removes it. It has the file to
     * itself then, so that needs no lock of ours; but one that only read must change nothing. */
    if (conn->lock == NULL && sqlite3_total_changes64(conn->handle) == 0 &&
        log_has_content(conn->handle)) {
        sqlite3_db_config(conn->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
    sqlite3_close_v2(conn->handle);
    lock_close(conn->lock);
    free(db->name);
    free(conn);
}

static const struct sql_backend backend = {
    .dialect = SQL_SQLITE,
    .close = close_connection,
    .begin = sqlite_begin,
    .commit = sqlite_commit,
    .rollback = sqlite_rollback,
    .script = sqlite_script,
    .run = sqlite_run,
};

/* Sets *missing if the file is still to be made; its folder then exists. */
static bool prepare_path(const char *path, enum sqlite_mode mode, bool *missing, struct error *err)
{
    struct stat info;
    *missing = stat(path, &info) != 0;
    if (!*missing) {
        return S_ISREG(info.st_mode) ||
               error_set(err, ERROR_INPUT, "%s is not a SQLite database: it is not a file", path);
    }
    if (errno != ENOENT || mode != SQLITE_MODE_CREATE) {
        return error_errno(err, "cannot open %s", path);
    }
    char *folder = path_parent(path);
    bool ok = path_make_folder(folder, err);
    free(folder);
    return ok;
}

static bool configure(struct sqlite_connection *conn, struct error *err)
{
    conn->read_locks = read_locks_new(conn->handle);
    sqlite3_busy_handler(conn->handle, sqlite_on_busy, conn);
    /* Otherwise a quoted name that matches no column is read as a string. */
    sqlite3_db_config(conn->handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_db_config(conn->handle, SQLITE_DBCONFIG_DQS_DDL, 0, NULL);
    /* Both read the schema, which is where a file that is no database shows. The size limit gives
     * back the log of a huge transaction. */
    return sqlite_script(&conn->sql,
                         conn->mode == SQLITE_MODE_READ
                             ? "PRAGMA query_only = ON; SELECT 1 FROM sqlite_schema LIMIT 1"
                             : "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864",
                         err);
}

/* SQLite takes a file of one byte for an empty database, and would overwrite it. */
static bool check_size(const char *path, struct error *err)
{
    struct stat info;
    return stat(path, &info) != 0 || info.st_size != 1 ||
           error_set(err, ERROR_INPUT, "%s is not a SQLite database", path);
}

struct sql *sqlite_open(const char *path, enum sqlite_mode mode, int timeout_ms, struct error *err)
{
    bool missing = false;
    if (!prepare_path(path, mode, &missing, err) || !check_size(path, err)) {
        return NULL;
    }
    struct sqlite_connection *conn = mem_alloc(sizeof *conn);
    *conn = (struct sqlite_connection){
        .sql = {.backend = &backend, .name = mem_strdup(path)},
        .mode = mode,
        .timeout_ms = timeout_ms,
    };
    /* Even a reader opens for writing where it may: a read-only connection would leave the log's
     * two files behind. The "./" keeps a name from being read as a URI or as ":memory:". */
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (missing ? SQLITE_OPEN_CREATE : 0);
    char *plain = mem_format("%s%s", path[0] == '/' ? "" : "./", path);
    int result = sqlite3_open_v2(plain, &conn->handle, flags, NULL);
    free(plain);
    if (result != SQLITE_OK) {
        sqlite_fail(&conn->sql, err);
        sqlite3_close(conn->handle);
        free(conn->sql.name);
        free(conn);
        return NULL;
    }
    if (!configure(conn, err) || (missing && !path_sync_parent(path, err))) {
        close_connection(&conn->sql);
        return NULL;
    }
    return &conn->sql;
}

bool sqlite_sync(struct sql *db, struct error *err)
{
    static const int files[] = {SQLITE_FCNTL_JOURNAL_POINTER, SQLITE_FCNTL_FILE_POINTER};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        sqlite3_file *file = NULL;
        sqlite3_file_control(sqlite_handle(db), "main", files[i], (void *)&file);
        if (file != NULL && file->pMethods != NULL &&
            file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) != SQLITE_OK) {
            error_record(err, ERROR_UNAVAILABLE, "cannot sync %s", sql_name(db));
            return error_hint(err, "check its disk for free space and faults");
        }
    }
    return true;
}

void sqlite_set_timeout(struct sql *db, int timeout_ms)
{
    sqlite_connection(db)->timeout_ms = timeout_ms;
}

bool sqlite_has_autoincrement(struct sql *db, const char *table)
{
    int autoincrement = 0;
    (void)sqlite3_table_column_metadata(sqlite_handle(db), "main", table, "rowid", NULL, NULL, NULL,
                                        NULL, &autoincrement);
    return autoincrement != 0;
}

struct sql_rows *sqlite_list_search_options(struct sql *db, const char *table, struct error *err)
{
    char *text = sqlite3_mprintf("SELECT printf('INSERT INTO \"%%w\" (\"%%w\", rank)"
                                 " VALUES (%%Q, %%s)', $1, $1, k, quote(v))"
                                 " FROM \"%w_config\" WHERE k <> 'version'",
                                 table);
    struct sql_rows *rows = sql_query(db, text, SQL_ARGS(sql_text(table)), err);
    sqlite3_free(text);
    return rows;
}

sqlite3 *sqlite_handle(struct sql *db)
{
    return sqlite_connection(db)->handle;
}

static void record_system_failure(struct sql *db, struct error *err)
{
    sqlite3 *handle = sqlite_handle(db);
    errno = sqlite3_system_errno(handle);
    if (errno != 0) {
        error_record_errno(err, "%s: %s", db->name, sqlite3_errmsg(handle));
    } else {
        error_record(err, ERROR_FAILED, "%s: %s", db->name, sqlite3_errmsg(handle));
    }
}

bool sqlite_fail(struct sql *db, struct error *err)
{
    const char *cause = sqlite3_errmsg(sqlite_handle(db));
    switch (sqlite3_errcode(sqlite_handle(db)) & 0xFF) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
        error_record(err, ERROR_HELD, "%s: %s", db->name, cause);
        return error_hint(err, "another program has a transaction open on it; wait for it to end");
    case SQLITE_FULL:
        error_record(err, ERROR_UNAVAILABLE, "%s: %s", db->name, cause);
        return error_hint(err, "free some space on its disk");
    case SQLITE_IOERR:
        record_system_failure(db, err);
        err->kind = ERROR_UNAVAILABLE;
        return error_hint(err, "check its disk for free space, limits and faults");
    case SQLITE_CANTOPEN:
        record_system_failure(db, err);
        return false;
    case SQLITE_READONLY:
    case SQLITE_PERM:
        return error_set(err, ERROR_FAILED, "%s: %s", db->name, cause);
    case SQLITE_NOTADB:
        error_record(err, ERROR_INPUT, "%s is not a SQLite database", db->name);
        return error_hint(err, "check the path; the file was left as it is");
    case SQLITE_CORRUPT:
        return error_set(err, ERROR_INCONSISTENT, "%s is damaged: %s", db->name, cause);
    default:
        return error_set(err, ERROR_FAILED, "%s", cause);
    }
}
