/* Where a source's sequences stand. The change log does not say. */
#ifndef MESSAGE_SEQUENCE_H
#define MESSAGE_SEQUENCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sequence_value {
    const char *name; /* In PostgreSQL as SQL, with its schema; in SQLite, its table's. */
    int64_t last;
    bool is_used; /* If not, `last` is the next value given. */

    /* Only in PostgreSQL. */
    bool is_locked; /* In a sample: it could not be read just now. */
    int64_t increment;
    double cycle_steps; /* How many bring it round to the same value; 0 if it does not cycle. */
};

struct sequence_values {
    struct sequence_value *items;
    size_t count;
};

#endif
