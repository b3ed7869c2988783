/* Decides whether a plain read of the target, one statement or one snapshot, sees the source as it
 * was at one commit. No I/O. */
#ifndef COORDINATOR_RULES_PLAIN_READS_H
#define COORDINATOR_RULES_PLAIN_READS_H

#include "coordinator/rules/verdict.h"

enum plain_reads_cause {
    READS_CONSISTENT,
    READS_UNKNOWN, /* The target cannot be read. */
    READS_LOADING,
    READS_DIVERGED,
    READS_SYNC_OFF,
    READS_MODE,
    READS_COMMIT_ORDER,
    READS_CATCHING_UP, /* Some rows are from a later LSN than others. */
};

struct plain_reads_facts {
    const struct verdict_queue *queues; /* Their progress is all of one moment. */
    bool target_is_unreadable;
    bool target_is_parallel;
    bool is_rewriting;           /* A load or a repair is running. */
    const char *differing_table; /* One in which verify has found wrong rows; or NULL. */
};

struct plain_reads {
    enum plain_reads_cause cause; /* The first that applies. */
    char reason[512];             /* Empty if they are consistent. */
};

struct plain_reads plain_reads_judge(const struct group_state *group,
                                     const struct plain_reads_facts *facts);

/* For JSON and metrics. */
const char *plain_reads_cause_name(enum plain_reads_cause cause);

#endif
