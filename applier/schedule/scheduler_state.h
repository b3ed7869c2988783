/* What the scheduler's two files share. */
#ifndef APPLIER_SCHEDULE_SCHEDULER_STATE_H
#define APPLIER_SCHEDULE_SCHEDULER_STATE_H

#include "applier/schedule/dependency.h"
#include "applier/schedule/picker.h"
#include "applier/schedule/scheduler.h"

#define TABLE_BITS 64

struct scheduled_queue {
    struct latency *latency;
    struct progress applied;
    lsn_t added_lsn;
    uint64_t oldest_from; /* It has nothing unapplied before this. */
};

struct scheduler {
    struct scheduled_queue *queues;
    size_t queue_count;
    lsn_t added_lsn;
    lsn_t fed_lsn;

    struct window window;
    struct dependencies *dependencies;
    struct pick_memo memo;
    struct schedule_rules memo_rules; /* Under which the memo holds. */
    uint64_t analysed_end;            /* Those from here on were placed unseen. */
    bool has_unseen;
    uint64_t waiting_from; /* None before this is waiting. */
    uint64_t barrier_from; /* None before this is a barrier that is still to be applied. */

    int64_t taken_us; /* When the last batch went out. */
    size_t batches_out;
    size_t retries_out;
    size_t out_on_table[TABLE_BITS];

    /* Batches that overlap. While there is one, all that are out are such, and form one run. */
    size_t rounds_out;
    uint64_t rounds_end; /* The ordinal after that run; 0 if there is none. */
    lsn_t rounds_through;
    bool round_failed;

    size_t failed_count;
    uint64_t in_order_end;
    int64_t quiet_due_us;
    int64_t quiet_retry_us;
};

/* Whether the window may grow beyond the ordinal `end`. */
bool scheduler_has_room(const struct scheduler *scheduler, const struct schedule_rules *rules,
                        uint64_t end);

/* After marking entries done, move on from the first of them. */
void scheduler_mark_done(struct scheduler *scheduler, struct entry *entry);
void scheduler_move_on(struct scheduler *scheduler, uint64_t first_done, int64_t now_us);

#endif
