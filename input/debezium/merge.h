/* Walks a gathered transaction in the source's order, one position in the log at a time, and tells
 * repeats from events. Their numbers cannot do that: a restart may number them anew. */
#ifndef INPUT_DEBEZIUM_MERGE_H
#define INPUT_DEBEZIUM_MERGE_H

#include "input/debezium/gather.h"

#define DEBEZIUM_MAX_AT_POSITION 8192 /* Records, in a transaction that has repeats. */

struct merged {
    struct entry entry; /* Without what follows it; peek at `at` for that. */
    struct topic_partition *partition;
    struct backlog_cursor at;
    struct backlog_cursor next;
    int64_t left; /* In its segment, after it. */
    size_t run;
    uint64_t run_id;
    size_t original; /* The index of the event that it repeats, or its own. */
    int64_t place;   /* Of that event in the transaction, from 1. */
    uint64_t identity;
    size_t twin_number; /* How many of its run at this position are just like it, before it. */
};

/* Start from {0}. */
struct merge {
    struct gathering *gathering;
    struct merged *heap;
    size_t heap_count;
    size_t heap_capacity;
    struct merged *group; /* The records at the current position. */
    size_t group_count;
    size_t group_capacity;
    int64_t events; /* Up to the end of the group, less repeats. */
};

void merge_free(struct merge *merge);

bool merge_start(struct merge *merge, struct gathering *gathering, struct error *err);

/* Fills the group, which is left empty at the end. */
bool merge_next(struct merge *merge, struct error *err);

/* The other half of the key change that the group has at `index`, or NULL. */
const struct merged *merge_other_half(const struct merge *merge, size_t index);

#endif
