/* A read-only connection is not enough: it can still attach other files, copy itself with VACUUM
 * INTO, and run pragmas. So a statement must also pass an authorizer, and SQLite's own test. */
#include "coordinator/store/sqlite/read_only.h"

#include "base/mem.h"
#include "base/text.h"
#include "db/sqlite.h"

#include <stdlib.h>

static bool is_among(const char *name, const char *const *names)
{
    while (*names && sqlite3_stricmp(name, *names) != 0) {
        names++;
    }
    return *names != NULL;
}

static bool pragma_only_reads(const char *name, const char *argument)
{
    static const char *const reports[] = {
        "foreign_key_check", "foreign_key_list", "index_info",  "index_list",
        "index_xinfo",       "integrity_check",  "quick_check", "table_info",
        "table_list",        "table_xinfo",      NULL,
    };
    static const char *const values[] = {
        "database_list", "freelist_count", "journal_mode", "page_count", "page_size", NULL,
    };
    return is_among(name, reports) || (!argument && is_among(name, values));
}

static int authorize(void *unused, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    static const char *const loading_code[] = {"fts3_tokenizer", "load_extension", NULL};
    (void)unused;
    (void)database;
    (void)view;
    switch (action) {
    case SQLITE_READ:
        return text_equal(first, "secrets") && text_equal(second, "value") ? SQLITE_IGNORE
                                                                           : SQLITE_OK;
    case SQLITE_SELECT:
    case SQLITE_RECURSIVE:
    /* SQLite asks this while it sets up json_each(). A real update fails the second test. */
    case SQLITE_UPDATE:
        return SQLITE_OK;
    case SQLITE_FUNCTION:
        return is_among(second, loading_code) ? SQLITE_DENY : SQLITE_OK;
    case SQLITE_PRAGMA:
        return pragma_only_reads(first, second) ? SQLITE_OK : SQLITE_DENY;
    default:
        return SQLITE_DENY;
    }
}

/* Tells a fault in the statement from one in the store. */
static bool fail(struct sql *db, struct error *err)
{
    int code = sqlite3_errcode(sqlite_handle(db)) & 0xff;
    if (code == SQLITE_AUTH) {
        return query_refuse_write(err);
    }
    if (code != SQLITE_ERROR && code != SQLITE_TOOBIG && code != SQLITE_MISMATCH) {
        return sqlite_fail(db, err);
    }
    error_record(err, ERROR_INPUT, "%s", sqlite3_errmsg(sqlite_handle(db)));
    return error_hint(err, "for the tables and their columns, see: lockstep sql --help");
}

static bool prepare(struct sql *db, const char *text, sqlite3_stmt **statement, struct error *err)
{
    const char *rest = NULL;
    if (sqlite3_prepare_v2(sqlite_handle(db), text, -1, statement, &rest) != SQLITE_OK) {
        return fail(db, err);
    }
    if (!*statement) {
        return error_set(err, ERROR_INPUT, "there is no statement");
    }
    if (!sqlite3_stmt_readonly(*statement)) {
        return query_refuse_write(err);
    }
    if (sqlite3_bind_parameter_count(*statement) > 0) {
        return error_set(err, ERROR_INPUT, "parameters cannot be given; write the values in");
    }
    sqlite3_stmt *next = NULL;
    bool alone = sqlite3_prepare_v2(sqlite_handle(db), rest, -1, &next, NULL) == SQLITE_OK && !next;
    sqlite3_finalize(next);
    return alone || error_set(err, ERROR_INPUT, "give one statement at a time");
}

static struct value column_value(sqlite3_stmt *statement, int column)
{
    struct value value = {.kind = VALUE_BYTES};
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
        return (struct value){.kind = VALUE_NULL};
    case SQLITE_INTEGER:
        return (struct value){.kind = VALUE_INT,
                              .integer = sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT:
        return (struct value){.kind = VALUE_FLOAT,
                              .real = sqlite3_column_double(statement, column)};
    case SQLITE_TEXT:
        value.kind = VALUE_TEXT;
        break;
    default:
        break;
    }
    value.data = sqlite3_column_blob(statement, column);
    value.size = (uint32_t)sqlite3_column_bytes(statement, column);
    return value;
}

static bool collect(struct sql *db, sqlite3_stmt *statement, struct query_result *result,
                    struct error *err)
{
    int width = sqlite3_column_count(statement);
    const char **names = mem_zeroed((size_t)width + 1, sizeof(*names));
    for (int i = 0; i < width; i++) {
        names[i] = sqlite3_column_name(statement, i);
    }
    query_set_columns(result, names, (size_t)width);
    free(names);

    int status = sqlite3_step(statement);
    for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
        for (int i = 0; i < width; i++) {
            if (!query_add_value(result, column_value(statement, i), err)) {
                return false;
            }
        }
    }
    return status == SQLITE_DONE || fail(db, err);
}

bool read_only_query(struct control *control, const char *text, struct query_result *result,
                     struct error *err)
{
    struct sql *db = control_sql(control);
    sqlite3_stmt *statement = NULL;
    sqlite3_set_authorizer(sqlite_handle(db), authorize, NULL);
    bool ok = prepare(db, text, &statement, err) && collect(db, statement, result, err);
    sqlite3_finalize(statement);
    sqlite3_set_authorizer(sqlite_handle(db), NULL, NULL);
    return ok;
}
