/* The rows of one table, read in bounded memory, on their way from a source to a target. */
#ifndef MESSAGE_ROWS_H
#define MESSAGE_ROWS_H

#include "base/error.h"
#include "message/definition.h"
#include "message/value.h"

/* The form in which a reader is asked for them. */
enum rows_form {
    ROWS_VALUES,
    /* From SQLite only: the values, and then TABLE_ROWID_COLUMN's, which may be absent. */
    ROWS_VALUES_AND_ROWID,
    /* PostgreSQL's COPY formats, which pass between two servers unparsed. */
    ROWS_COPY_TEXT,
    ROWS_COPY_BINARY,
};

/* Everything is borrowed for the call. A reader uses the one function that fits the form. */
struct rows_sink {
    void *context;
    enum rows_form form;
    /* A value for each column of the definition, just as a captured insert would carry it. */
    bool (*row)(void *context, const struct value *values, struct error *err);
    /* Whole rows. The binary header comes with the first, and the trailer with the last. */
    bool (*copy_data)(void *context, const char *data, size_t size, int64_t row_count,
                      struct error *err);
};

#endif
