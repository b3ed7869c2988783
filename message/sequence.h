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
};

struct sequence_values {
    struct sequence_value *items;
    size_t count;
};

#endif
