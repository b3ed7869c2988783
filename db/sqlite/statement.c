/* Preparing, binding and running statements. */
#include "db/sqlite/connection.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "db/token.h"

#include <string.h>

enum {
    STATEMENT_CACHE_LIMIT = 512
};

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void sqlite_forget_statements(struct sqlite_connection *conn)
{
    map_free(&conn->statements, finalize);
}

/* After a full disk SQLite may roll back by itself. A statement run then would commit alone. */
static bool check_transaction(const struct sqlite_connection *conn, struct error *err)
{
    return !conn->in_transaction || !sqlite3_get_autocommit(conn->handle) ||
           error_set(err, ERROR_UNAVAILABLE, "%s: an earlier error rolled the transaction back",
                     conn->sql.name);
}

/* Whether more than space, semicolons and comments is left. Preparing the rest to find out would
 * not do: some pragmas act as they are prepared. */
static bool has_statement(const char *text)
{
    struct token token = token_next(&text);
    while (token_is(token, ";")) {
        token = token_next(&text);
    }
    return token.size > 0;
}

static sqlite3_stmt *prepare(struct sqlite_connection *conn, const char *text, struct error *err)
{
    size_t size = strlen(text);
    sqlite3_stmt *statement = map_get(&conn->statements, text, size);
    if (statement != NULL) {
        return statement;
    }
    const char *rest = NULL;
    if (sqlite3_prepare_v3(conn->handle, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, &rest) !=
        SQLITE_OK) {
        sqlite_fail(&conn->sql, err);
        return NULL;
    }
    if (statement == NULL || has_statement(rest)) {
        error_record(err, ERROR_INPUT, "expected exactly one SQL statement");
    } else if (conn->mode == SQLITE_MODE_READ && !sqlite3_stmt_readonly(statement)) {
        /* query_only alone lets a checkpoint or a change of journal mode through. */
        error_record(err, ERROR_INPUT, "%s is open read-only, and the statement would write",
                     conn->sql.name);
    } else {
        if (conn->statements.count >= STATEMENT_CACHE_LIMIT) {
            sqlite_forget_statements(conn);
        }
        map_put(&conn->statements, text, size, statement);
        return statement;
    }
    sqlite3_finalize(statement);
    return NULL;
}

static int bind_arg(sqlite3_stmt *statement, int index, const struct sql_arg *arg)
{
    switch (arg->type) {
    case SQL_INT:
        return sqlite3_bind_int64(statement, index, arg->integer);
    case SQL_REAL:
        return sqlite3_bind_double(statement, index, arg->real);
    case SQL_TEXT:
        return sqlite3_bind_text64(statement, index, arg->data, arg->size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case SQL_BLOB:
        return sqlite3_bind_blob64(statement, index, arg->data, arg->size, SQLITE_STATIC);
    case SQL_TIME:
        return sqlite3_bind_text(statement, index, timestamp_sql(arg->integer).text, -1,
                                 SQLITE_TRANSIENT);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

/* To SQLite $2 is a name, numbered by where it first appears, so the number is read from it. */
static bool bind_args(struct sql *db, sqlite3_stmt *statement, const struct sql_arg *args,
                      size_t arg_count, struct error *err)
{
    int count = sqlite3_bind_parameter_count(statement);
    for (int index = 1; index <= count; index++) {
        const char *name = sqlite3_bind_parameter_name(statement, index);
        int64_t number = 0;
        if (name == NULL || !text_to_int64(name + 1, strlen(name + 1), &number) || number < 1 ||
            (uint64_t)number > arg_count) {
            return error_set(err, ERROR_FAILED, "no value for the parameter %s",
                             name != NULL ? name : "?");
        }
        if (bind_arg(statement, index, &args[number - 1]) != SQLITE_OK) {
            return sqlite_fail(db, err);
        }
    }
    return true;
}

static struct sql_arg read_cell(sqlite3_stmt *statement, int column)
{
    static const enum sql_type types[] = {
        [SQLITE_INTEGER] = SQL_INT, [SQLITE_FLOAT] = SQL_REAL, [SQLITE_TEXT] = SQL_TEXT,
        [SQLITE_BLOB] = SQL_BLOB,   [SQLITE_NULL] = SQL_NULL,
    };
    struct sql_arg cell = {.type = types[sqlite3_column_type(statement, column)]};
    if (cell.type == SQL_BLOB) {
        cell.data = sqlite3_column_blob(statement, column);
    } else if (cell.type != SQL_NULL) {
        cell.integer = sqlite3_column_int64(statement, column);
        cell.real = sqlite3_column_double(statement, column);
        cell.data = sqlite3_column_text(statement, column);
    }
    cell.size = cell.data != NULL ? (size_t)sqlite3_column_bytes(statement, column) : 0;
    return cell;
}

static bool step_all(struct sql *db, sqlite3_stmt *statement, struct sql_rows *rows,
                     struct error *err)
{
    int result = sqlite3_step(statement);
    /* Only now are the columns known: the first step prepares again if the schema has changed. */
    int width = rows != NULL ? sqlite3_column_count(statement) : 0;
    if (rows != NULL) {
        sql_rows_set_width(rows, (size_t)width);
    }
    for (; result == SQLITE_ROW; result = sqlite3_step(statement)) {
        for (int column = 0; column < width; column++) {
            sql_rows_add_cell(rows, read_cell(statement, column));
        }
    }
    return result == SQLITE_DONE || sqlite_fail(db, err);
}

bool sqlite_run(struct sql *db, const char *text, const struct sql_arg *args, size_t arg_count,
                struct sql_rows *rows, struct error *err)
{
    struct sqlite_connection *conn = sqlite_connection(db);
    sqlite3_stmt *statement = check_transaction(conn, err) ? prepare(conn, text, err) : NULL;
    if (statement == NULL) {
        return false;
    }
    int64_t total_before = sqlite3_total_changes64(conn->handle);
    bool ok = bind_args(db, statement, args, arg_count, err) && step_all(db, statement, rows, err);
    if (!sqlite3_stmt_readonly(statement) && rows == NULL) {
        bool wrote = sqlite3_total_changes64(conn->handle) != total_before;
        db->changed = wrote ? sqlite3_changes64(conn->handle) : 0;
    }
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return ok;
}

bool sqlite_script(struct sql *db, const char *text, struct error *err)
{
    struct sqlite_connection *conn = sqlite_connection(db);
    return check_transaction(conn, err) &&
           (sqlite3_exec(conn->handle, text, NULL, NULL, NULL) == SQLITE_OK ||
            sqlite_fail(db, err));
}
