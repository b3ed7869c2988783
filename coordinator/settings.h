/* The settings of groups and queues: their names, defaults and limits. No I/O. */
#ifndef COORDINATOR_SETTINGS_H
#define COORDINATOR_SETTINGS_H

#include "base/error.h"

#include <stdint.h>

enum conflict_policy {
    CONFLICT_STOP,
    CONFLICT_FORCE,
    CONFLICT_IGNORE,
};

/* What is in force for a group or a queue. docs/settings.md describes each. */
struct settings {
    bool sync;
    enum conflict_policy conflict;
    int64_t heartbeat_ms;
    int64_t monitor_interval_ms;
    int64_t monitor_days;
    int64_t memory_limit_mb;
    int64_t queue_limit_mb;
    int64_t stall_alert_ms;
    int64_t agents;
    int64_t batch_transactions;
    int64_t lock_timeout_ms;
};

struct settings settings_default(void);

#endif
