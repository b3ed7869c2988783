/* The rows that an applier writes for each interval: applymon, mcgmon and mcgwait. */
#ifndef COORDINATOR_STORE_MONITOR_H
#define COORDINATOR_STORE_MONITOR_H

#include "coordinator/store/publish.h"

/* Means for each source transaction, in milliseconds. */
struct monitor_latency {
    double apply;
    double mcgsync_delay;
    double dependency_delay;
    double workq_wait;
    double retry;
    double dbms;
    double apply_p99;
    double capture;
    double queue;
    double end2end;
};

/* How long a sibling kept transactions of this queue waiting. */
struct monitor_wait {
    const char *queue;
    double wait_ms;
};

/* In a round, the leader knows a queue's work, and the queue's own applier where it stands. */
enum monitor_rows {
    MONITOR_ALL,
    MONITOR_WORK,     /* applymon. */
    MONITOR_STANDING, /* mcgmon and mcgwait. */
};

struct monitor_sample {
    enum monitor_rows rows;
    int64_t interval_ms;
    int64_t trans_applied;
    int64_t rows_applied;
    int64_t frames_swept;
    struct monitor_latency latency;

    lsn_t max_cmt_lsn;
    lsn_t safe_lsn;
    int64_t trans_delayed; /* Read in the interval, and not let through at once. */
    bool is_most_behind;
    const char *waiting_for; /* NULL if no sibling held it back. */
    const struct monitor_wait *waits;
    size_t wait_count;
};

/* Not flushed. Also deletes the queue's rows that are older than `keep_days`. */
bool monitor_write(struct control *control, const struct publisher *publisher,
                   const struct monitor_sample *sample, int64_t keep_days, struct error *err);

#endif
