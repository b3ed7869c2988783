/* Turns a source's value into the one to bind, such that the column's affinity has nothing left
 * to round. docs/reference/targets/sqlite.md gives the rules. No I/O. */
#ifndef TARGETS_SQLITE_CONVERT_H
#define TARGETS_SQLITE_CONVERT_H

#include "base/buf.h"
#include "message/value.h"

enum affinity {
    AFFINITY_NONE,
    AFFINITY_TEXT,
    AFFINITY_NUMERIC, /* INTEGER too, which stores alike. */
    AFFINITY_REAL,
};

/* What a VALUE_TEXT stands for, going by its source column's type. */
enum text_form {
    FORM_TEXT,
    FORM_BOOLEAN,
    FORM_BYTEA,
    FORM_FLOAT,
    FORM_DECIMAL,
    FORM_MONEY, /* Also an array of it. */
};

enum affinity convert_affinity(const char *declared_type, bool strict);
enum text_form convert_text_form(const char *source_type);

/* Rewrites *value as a null, integer, float, text or bytes. Its data may then be in `scratch`. */
bool convert_value(struct value *value, enum text_form form, enum affinity affinity,
                   struct buf *scratch, struct error *err);

#endif
