/* When two changes to a table can be told apart by their keys, and so be applied in either order
 * or be folded into one. */
#ifndef TARGETS_ORDERING_H
#define TARGETS_ORDERING_H

#include "base/text.h"
#include "targets/target.h"

#define ORDERING_MAX_PARTS 32
#define ORDERING_MAX_INDEXES 8
#define ORDERING_MAX_HASHES (ORDERING_MAX_INDEXES + 1)

struct key_part {
    size_t column; /* In the source's description. */
    /* Equal as 64-bit integers, however they are spelled. Otherwise equal exactly if the bytes of
     * their text are. */
    bool is_integer;
};

struct ordering {
    int64_t identity; /* The same for every name under which the same rows can be changed. */
    /* 0 if keys cannot tell: the table has none, or a second unique index, or a key whose equality
     * is not bytewise, or anything else by which one row's change can bear on another's. */
    size_t part_count;
    struct key_part parts[ORDERING_MAX_PARTS];
    /* If only further unique indexes make `part_count` 0, and all can be compared: `parts` has the
     * columns of each in turn, beginning with the one that finds a row. Otherwise 0. */
    size_t index_count;
    uint8_t index_sizes[ORDERING_MAX_INDEXES];
    bool reacts; /* A change fires a trigger or a rule. */
};

/* For a target that is parallel, outside a transaction. It takes no lock on the table. One that is
 * missing is no error here: applying to it will say so. */
bool target_ordering(struct target *target, const struct table *table, struct ordering *ordering,
                     struct error *err);

/* False unless the value is an integer, or text that plainly spells one. */
static inline bool ordering_read_integer(const struct value *value, int64_t *number)
{
    if (value->kind == VALUE_INT) {
        *number = value->integer;
        return true;
    }
    return value->kind == VALUE_TEXT && text_to_int64(value->data, value->size, number);
}

/* Hashes the key that `values` hold, taking those that are absent from `before` unless that is
 * NULL. False if they do not hold a whole key in a form that can be compared. */
bool ordering_hash(const struct ordering *ordering, const struct value *values,
                   const struct value *before, uint64_t *hash);

/* Hashes the key of a change's row, before and after, and each other unique value that it writes.
 * Returns how many hashes that makes, or 0 if any of them cannot be told. */
size_t ordering_hash_change(const struct ordering *ordering, const struct change *change,
                            uint64_t hashes[ORDERING_MAX_HASHES]);

#endif
