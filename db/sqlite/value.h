/* Reads a column of a SQLite result as a value. */
#ifndef DB_SQLITE_VALUE_H
#define DB_SQLITE_VALUE_H

#include "message/value.h"

#include <sqlite3.h>

/* It borrows from the statement's current row. */
struct value sqlite_column_value(sqlite3_stmt *statement, int column);

#endif
