/* One column's value, as the source gave it. Only the target converts. */
#ifndef MESSAGE_VALUE_H
#define MESSAGE_VALUE_H

#include <stdbool.h>
#include <stdint.h>

/* The numbers are stored in frames. */
enum value_kind {
    VALUE_ABSENT = 0, /* Not sent: unchanged in an update, the default in an insert. */
    VALUE_NULL = 1,
    VALUE_BOOL = 2,
    VALUE_INT = 3,
    VALUE_FLOAT = 4,
    VALUE_DECIMAL = 5, /* A number as text, with every digit. */
    VALUE_TEXT = 6,    /* Also any value in PostgreSQL's text form; see its column's type. */
    VALUE_BYTES = 7,
};

struct value {
    enum value_kind kind;
    uint32_t size; /* Of `data`. */
    union {
        bool boolean;
        int64_t integer;
        double real;
        const char *data; /* Borrowed; never NULL; not NUL-terminated. */
    };
};

/* True only if writing one in place of the other would change nothing. Never for floats. */
bool value_is_same(const struct value *a, const struct value *b);

/* For a value that has `data`. */
bool value_spells(const struct value *value, const char *text);

#endif
