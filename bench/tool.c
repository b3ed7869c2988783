#include "bench/tool.h"

#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUSY_TIMEOUT_MS 60000

void tool_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit(EXIT_FAILURE);
}

int64_t tool_count(const char *text)
{
    int64_t count = 0;
    if (!text_to_int64(text, strlen(text), &count) || count <= 0) {
        tool_fail("%s is not a number above zero", text);
    }
    return count;
}

sqlite3 *tool_open(const char *path)
{
    sqlite3 *db = NULL;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) !=
        SQLITE_OK) {
        tool_fail("%s: %s", path, sqlite3_errmsg(db));
    }
    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
    return db;
}

void tool_exec(sqlite3 *db, const char *statements)
{
    if (sqlite3_exec(db, statements, NULL, NULL, NULL) != SQLITE_OK) {
        tool_fail("%s: %s", statements, sqlite3_errmsg(db));
    }
}

sqlite3_stmt *tool_prepare(sqlite3 *db, const char *text)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db, text, -1, &statement, NULL) != SQLITE_OK) {
        tool_fail("%s: %s", text, sqlite3_errmsg(db));
    }
    return statement;
}

int64_t tool_run(sqlite3_stmt *statement)
{
    int64_t result = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    if (sqlite3_reset(statement) != SQLITE_OK) {
        tool_fail("%s: %s", sqlite3_sql(statement), sqlite3_errmsg(sqlite3_db_handle(statement)));
    }
    return result;
}
