/* The settings of groups and queues: their names, defaults and limits. No I/O. */
#ifndef COORDINATOR_RULES_SETTINGS_H
#define COORDINATOR_RULES_SETTINGS_H

#include "base/error.h"
#include "message/schema_change.h"

#include <stddef.h>
#include <stdint.h>

enum conflict_policy {
    CONFLICT_STOP,
    CONFLICT_FORCE,
    CONFLICT_IGNORE,
};

enum apply_mode {
    MODE_RECEIVED,
    MODE_STEP,
    MODE_ATOMIC,
};

/* As it is stored: each group has its mode written out, and keeps it if this changes. */
#define SETTINGS_DEFAULT_MODE "atomic"

enum commit_order {
    COMMIT_ANY,
    COMMIT_SOURCE,
};

enum connection_policy {
    CONNECTIONS_RESIDENT,
    CONNECTIONS_DEMAND,
    CONNECTIONS_IDLE,
};

#define SETTINGS_MAX_AGENTS 64

/* What is in force for a group or a queue. docs/reference/settings.md describes each. */
struct settings {
    bool sync;
    enum apply_mode mode;
    enum conflict_policy conflict;
    const char *ignore_tables;  /* For table_list_parse; NULL for none. Borrowed. */
    const char *ignore_objects; /* The same. A group state has it parsed. */
    const char *ignore_columns; /* The same. */
    enum ddl_policy ddl;
    int64_t ddl_rows_mb;
    int64_t step_ms;
    const char *alert_url; /* env:NAME, file:PATH or a mask, never the URL; NULL for none. */
    int64_t heartbeat_ms;
    int64_t monitor_interval_ms;
    int64_t monitor_days;
    int64_t event_days;
    int64_t memory_limit_mb;
    int64_t queue_limit_mb;
    int64_t stall_alert_ms;
    int64_t slot_warn_mb;
    int64_t bulk_threshold_kb;
    int64_t agents;
    int64_t agents_per_table; /* 0 for no limit. */
    int64_t batch_transactions;
    int64_t dependency_keys;
    int64_t dependency_tables;
    enum commit_order commit_order;
    enum connection_policy connections;
    int64_t idle_timeout_ms;
    int64_t max_connections; /* 0 for no limit. */
    int64_t connect_timeout_ms;
    int64_t lock_timeout_ms;
    int64_t sequence_gap;
};

struct settings settings_default(void);

/* Every key in turn; NULL past the last. */
const char *settings_key(size_t index);

/* The key as settings_key spells it, given in any letter case. An unknown one is ERROR_INPUT. */
const char *settings_find(const char *key, struct error *err);

/* Whether a known key cannot differ from queue to queue. */
bool settings_is_group_only(const char *key);

/* Whether a known key takes names with commas between, or "none". */
bool settings_is_list(const char *key);

/* An unknown key or a bad value is ERROR_INPUT and changes nothing. `settings` may go on pointing
 * into `value`. */
bool settings_set(struct settings *settings, const char *key, const char *value, struct error *err);

/* A known key's value as it is stored and shown, which settings_set reads back. The caller frees
 * it. */
char *settings_get(const struct settings *settings, const char *key);

#endif
