#include "db/sqlite/value.h"

#include <stdlib.h>

struct value sqlite_column_value(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL) {
        return (struct value){.kind = VALUE_NULL};
    }
    if (type == SQLITE_INTEGER) {
        return (struct value){.kind = VALUE_INT,
                              .integer = sqlite3_column_int64(statement, column)};
    }
    if (type == SQLITE_FLOAT) {
        return (struct value){.kind = VALUE_FLOAT,
                              .real = sqlite3_column_double(statement, column)};
    }
    const char *data = type == SQLITE_TEXT ? (const char *)sqlite3_column_text(statement, column)
                                           : sqlite3_column_blob(statement, column);
    if (data == NULL && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM) {
        abort(); /* As for any other allocation: the alternative is to send a wrong value. */
    }
    return (struct value){
        .kind = type == SQLITE_TEXT ? VALUE_TEXT : VALUE_BYTES,
        .size = (uint32_t)sqlite3_column_bytes(statement, column),
        .data = data != NULL ? data : "",
    };
}
