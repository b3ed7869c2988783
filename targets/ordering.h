/* When two changes to a table can be told apart by their keys, and so be applied in either order
 * or be folded into one. */
#ifndef TARGETS_ORDERING_H
#define TARGETS_ORDERING_H

#include "targets/target.h"

#define ORDERING_MAX_PARTS 32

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
};

/* For a target that is parallel, outside a transaction. It takes no lock on the table. One that is
 * missing is no error here: applying to it will say so. */
bool target_ordering(struct target *target, const struct table *table, struct ordering *ordering,
                     struct error *err);

/* Hashes the key that `values` hold, taking those that are absent from `before` unless that is
 * NULL. False if they do not hold a whole key in a form that can be compared. */
bool ordering_hash(const struct ordering *ordering, const struct value *values,
                   const struct value *before, uint64_t *hash);

#endif
