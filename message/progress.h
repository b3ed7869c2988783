/* What a queue has applied. It is stored in the target, in the same transaction as the rows. */
#ifndef MESSAGE_PROGRESS_H
#define MESSAGE_PROGRESS_H

#include "base/lsn.h"

/* The LSNs above `after`, up to and including `through`. */
struct lsn_range {
    lsn_t after;
    lsn_t through;
};

/* Start from {0}: nothing applied. */
struct progress {
    lsn_t watermark; /* Every transaction of the queue at or below it is applied. */
    /* What parallel agents committed above the watermark: ascending, and touching neither each
     * other nor it. */
    struct lsn_range *ranges;
    size_t range_count;
    lsn_t highest_lsn; /* Of any transaction applied or skipped; heartbeats do not raise it. */
    char *diverged;    /* Why the target may differ from the source; NULL if it does not. */
    /* The latest time at the source that it accounts for; 0 if that is not known. */
    int64_t source_time_us;
    size_t range_capacity;
};

void progress_free(struct progress *progress);

bool progress_contains(const struct progress *progress, lsn_t lsn);

/* Adds a range, merging it with its neighbours and with the watermark. */
void progress_add(struct progress *progress, struct lsn_range range);

/* Adds all that `other` says. The first reason for divergence is kept. */
void progress_merge(struct progress *progress, const struct progress *other);

/* Whether everything that `other` accounts for is in `progress` too. */
bool progress_covers(const struct progress *progress, const struct progress *other);

/* The highest LSN that it accounts for. */
lsn_t progress_top(const struct progress *progress);

#endif
