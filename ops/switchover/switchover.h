/* A planned failover that loses nothing, or refuses. docs/reference/failover.md gives the steps. */
#ifndef OPS_SWITCHOVER_SWITCHOVER_H
#define OPS_SWITCHOVER_SWITCHOVER_H

#include "ops/failover/failover.h"

struct switchover_options {
    const char *group;
    const char *reverse;  /* The group to make for the way back; NULL for none. */
    bool leaves_unfenced; /* The old source goes on taking writes. */
    int quiet_ms;         /* How long the source must be seen to take no writes. */
    int timeout_ms;       /* For catching up, and for each lock. */
};

struct switchover_report {
    lsn_t lsn;
    const char *reverse;
    bool was_done;            /* By an earlier run, so the rest is empty. */
    size_t carried_sequences; /* How many have the source's own value. */
    struct failover_report failover;
    struct arena arena;
};

/* True once the target may take writes. A refusal is ERROR_INCONSISTENT. After any failure the
 * group replicates as before, unless the error says to repeat; a repeat also finishes or undoes one
 * that was killed. Always free the report afterwards. */
bool switchover_run(struct control *control, const struct switchover_options *options,
                    struct switchover_report *report, struct error *err);
void switchover_report_free(struct switchover_report *report);

#endif
