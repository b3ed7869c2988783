/* Judges a value that Debezium wrote with schemas off, by the column that it goes into. A string
 * may be base64, and a whole number may be a count of days or microseconds. No I/O. */
#ifndef TARGETS_NO_SCHEMA_H
#define TARGETS_NO_SCHEMA_H

#include "base/error.h"
#include "message/value.h"

/* What a target column's type says that it is for. */
enum column_purpose {
    PURPOSE_UNKNOWN, /* Also SQLite's TEXT, in which people keep decimals and bytes too. */
    PURPOSE_TEXT,
    PURPOSE_NUMBER,
    PURPOSE_FLOAT,
    PURPOSE_TIME,
    PURPOSE_BYTES,
};

enum column_purpose no_schema_sqlite_purpose(const char *declared_type);

/* Fails unless the value means just what it says. `source_type` is one of type_has_no_schema. */
bool no_schema_check(const struct value *value, const char *source_type,
                     enum column_purpose purpose, struct error *err);

#endif
