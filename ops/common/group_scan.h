/* Finds out from a group's queues and target themselves, never from mcgsync, where it stands.
 * Changes nothing, and can run beside producers and appliers. */
#ifndef OPS_COMMON_GROUP_SCAN_H
#define OPS_COMMON_GROUP_SCAN_H

#include "coordinator/rules/verdict.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/source_state.h"
#include "queue/cursor.h"
#include "targets/copies.h"

struct group_scan_store {
    struct queue *queue;    /* NULL if it could not be opened. */
    struct queue_info info; /* As it was before the target was read. */
    struct error fault;     /* Why it cannot be read to its end; ERROR_NONE if it can. */
    struct cursor checked;  /* Where group_scan_scan got to. */
};

/* Both arrays match the queues of the group, which must outlive the scan. */
struct group_scan {
    const struct group_state *group_state;
    struct group_scan_store *stores;
    struct verdict_queue *facts;
    struct table_copies copies; /* The facts point into these three. */
    struct source_state source_state;
    char *difference;
    lsn_t *barriers; /* That group_scan_scan has met, on any queue and in no order. */
    size_t barrier_count;
    size_t barrier_capacity;
    bool has_read_differences;
    bool is_unaudited;  /* No capture or load has stored the source's schema yet. */
    bool audits_afresh; /* The caller sets it to pass over a stored outcome. */
};

/* Opens the queues. One that cannot be opened gets a fault. */
struct group_scan *group_scan_new(struct control *control, const struct group_state *group,
                                  int timeout_ms);
void group_scan_free(struct group_scan *scan);

/* Fills in every queue's progress and latest copy. Call it before finding out what is readable. */
bool group_scan_read_target(struct group_scan *scan, struct control *control, int timeout_ms,
                            struct error *err);

/* Reads and checks the frames of one queue, to set its `readable_lsn` or its fault. */
void group_scan_scan(struct group_scan *scan, size_t index);

/* Lets group_scan_scan pass over the frames that it has found sound in `earlier`. */
void group_scan_resume(struct group_scan *scan, const struct group_scan *earlier);

/* Of the barriers that it has met, the first above `lsn` that the target lacks; or LSN_NONE. */
lsn_t group_scan_next_barrier(const struct group_scan *scan, lsn_t lsn);

/* What lies on either side of a point. */
struct group_scan_tally {
    lsn_t point;
    int64_t stranded; /* Unapplied transactions above it. */
    lsn_t known_lsn;  /* The highest LSN at or below it whose source time is known. */
    int64_t known_time_us;
};

/* Adds the frames that group_scan_scan has found sound, reading from the point on. */
void group_scan_tally(struct group_scan *scan, size_t index, struct group_scan_tally *tally);

/* Takes the word of one queue's store for its `readable_lsn`, and finds its oldest unapplied
 * transaction in a bounded number of reads. */
struct group_scan_pending {
    lsn_t lsn; /* LSN_NONE if none was found. */
    int64_t time_us;
    int64_t put_time_us;
    bool gave_up; /* There may be one, beyond a long run of heartbeats. */
};

struct group_scan_pending group_scan_peek(struct group_scan *scan, size_t index);

/* A count of one queue's transactions above an LSN. Start with `above_lsn` alone. */
struct group_scan_count {
    lsn_t above_lsn;
    int64_t transactions;
    int64_t next_sequence;
};

/* Counts on towards `through_lsn`, where a frame ends, in a bounded number of reads. False if it
 * did not get there. */
bool group_scan_count(struct group_scan *scan, size_t index, lsn_t through_lsn,
                      struct group_scan_count *count);

#endif
