/* Closes a group and brings every queue to one LSN. docs/reference/failover.md gives the steps. */
#ifndef OPS_FAILOVER_FAILOVER_H
#define OPS_FAILOVER_FAILOVER_H

#include "base/arena.h"
#include "base/lsn.h"
#include "coordinator/store/control.h"
#include "targets/promotion.h"

struct failover_options {
    const char *group;
    bool dry_run;
    bool force;
    bool before_ddl;            /* Stop below a schema change that cannot be replayed. */
    const char *const *without; /* Queues that do not limit the point. */
    size_t without_count;
    int timeout_ms; /* For each lock, and for a busy target. */
    /* Part of a switchover, which holds ROLE_FAILOVER and needs no gap in sequences. */
    bool is_planned;
};

enum failover_outcome {
    FAILOVER_FORECAST, /* A dry run. */
    FAILOVER_REFUSED,  /* The group is open, and nothing was applied. */
    FAILOVER_DONE,
};

struct failover_queue {
    const char *name;
    lsn_t applied_lsn; /* Applied through; above the point only if rows from there are. */
    int64_t stranded;
    const char *fault; /* Why its store cannot be read to the end; NULL if it can. */
};

struct failover_report {
    const char *group;
    enum failover_outcome outcome;
    bool consistent;
    bool is_target_alone; /* Nothing is known of the queues, so nothing counts as stranded. */
    const char *reason;   /* NULL if consistent. */
    bool is_blocked;      /* A dry run has found that the real one would fail, by `obstacle`. */
    struct error obstacle;
    lsn_t lsn;
    int64_t time_us; /* The latest source time known at or below `lsn`; 0 if there is none. */
    struct failover_queue *queues;
    size_t queue_count;
    struct promotion promotion; /* Empty unless it is done. */
    struct arena arena;
};

/* True if it reached a verdict, consistent or not. Whenever it fails or is killed, a repeat
 * finishes the job, at the same point if one was stored. Always free the report afterwards. */
bool failover_run(struct control *control, const struct failover_options *options,
                  struct failover_report *report, struct error *err);

/* The same with nothing but the target at `url`, and so without `without` and `is_planned`. */
bool failover_target_alone(const char *url, const struct failover_options *options,
                           struct failover_report *report, struct error *err);

void failover_report_free(struct failover_report *report);

#endif
