/* Rows in the text form of a PostgreSQL record, one after the other: (1,"a b",)(2,"",x). No I/O. */
#ifndef SOURCES_POSTGRES_DDL_ROW_TEXT_H
#define SOURCES_POSTGRES_DDL_ROW_TEXT_H

#include "message/value.h"

#include <stddef.h>

/* Takes the next row, which must have `count` values, from the text between *at and `end`. The
 * values point into that text, whose quotes it removes. False if it is malformed. */
bool row_text_next(char **at, const char *end, struct value *values, size_t count);

#endif
