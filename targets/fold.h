/* Rearranges a run of changes to one table into few steps, in rounds. No I/O.
 *
 * Applying the steps in order has the effect of applying the changes in order, and meets a conflict
 * exactly if they would. That is because only an update is ever folded away, into a step that needs
 * the row just as it did: an insert that is deleted again is still made, since its key may be
 * taken. The values that no step writes are listed, for the caller to see that they would have fit.
 */
#ifndef TARGETS_FOLD_H
#define TARGETS_FOLD_H

#include "base/arena.h"
#include "targets/ordering.h"

struct fold_rules {
    struct ordering key; /* A unique one; it may have no parts. */
    /* Changes to different keys may pass each other. Keys that differ must be different rows. */
    bool may_reorder;
    /* A row's passing states need not be written. The same is asked of keys. */
    bool may_merge;
    /* For each column: every value that it takes must be written, and at its place in the order. */
    const bool *pinned;
};

struct fold_step {
    struct change change;
    /* In one round, no key is updated or deleted twice. */
    uint32_t round;
    /* It is no insert, nor finds its row by exactly the key and leaves that as it is. */
    bool is_irregular;

    /* The rest is private. */
    uint32_t kind;
    uint32_t position;
    uint64_t rank[2];
    struct value *own_row;
};

struct fold_dropped {
    struct value value;
    struct fold_dropped *next;
};

struct fold {
    /* If they may be reordered: by round, then like with like, then by key. */
    struct fold_step *steps;
    size_t step_count;
    struct fold_dropped **dropped; /* A list for each column. */
};

/* `changes` all have one description, and there is at least one. The result is in `arena`, and
 * borrows their values. */
struct fold fold_changes(const struct change *const *changes, size_t count,
                         const struct fold_rules *rules, struct arena *arena);

#endif
