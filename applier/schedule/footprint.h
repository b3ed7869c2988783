/* What a run of changes writes, kept so that a later change can be tested against it. No I/O. */
#ifndef APPLIER_SCHEDULE_FOOTPRINT_H
#define APPLIER_SCHEDULE_FOOTPRINT_H

#include "targets/ordering.h"

/* What one change writes. */
struct row_write {
    size_t table; /* Dense from 0. */
    enum change_op op;
    bool has_other_keys; /* The table has more than one unique index. */
    size_t key_count;    /* 0 if keys cannot tell which rows it bears on. */
    uint64_t keys[ORDERING_MAX_HASHES];
};

/* Start from {0}, and then reset it. */
struct footprint {
    bool is_everything; /* No change may pass it. */
    uint8_t *tables;    /* How each is written. */
    size_t table_capacity;
    uint64_t *filter; /* A Bloom filter of keys: a collision only adds a conflict. */
    size_t filter_size;
};

void footprint_free(struct footprint *footprint);

/* Empties it, and makes room for about this many changes. */
void footprint_reset(struct footprint *footprint, size_t change_count);

void footprint_add(struct footprint *footprint, const struct row_write *write);

/* Whether `write`, which comes later at the source, has to be made later at the target. */
bool footprint_conflicts(const struct footprint *footprint, const struct row_write *write);

bool footprint_has_inserts(const struct footprint *footprint, size_t table);

#endif
