/* The status of a group, as plain data. */
#ifndef OPS_STATUS_GROUP_STATUS_H
#define OPS_STATUS_GROUP_STATUS_H

#include "base/arena.h"
#include "base/lsn_text.h"
#include "ops/common/forecast.h"

enum feed_state {
    FEED_LIVE,
    FEED_SILENT, /* It has a producer, which has given no sign of life for too long. */
    FEED_NONE,   /* It has no producer. */
    FEED_CLOSED, /* By a failover. */
};

const char *status_feed_name(enum feed_state feed);

/* A number of seconds is NAN where it is unknown. A string is NULL where there is nothing to say.
 * docs/reference/status.md lists the states. */
struct queue_status {
    const char *name;
    const char *state;
    const char *detail; /* Why it is in that state. */
    bool sync;
    bool running;
    bool producer_running;
    lsn_t received_lsn; /* By its store; what it has published, if that cannot be read. */
    lsn_t max_cmt_lsn;
    lsn_t applied_lsn;
    int64_t bytes;
    enum feed_state feed;
    double silent_seconds; /* Since its source or feed last gave a sign of life. */
    bool feed_overdue;     /* It is not live, and that was over stall_alert_ms ago. */
    double lag_seconds;    /* How far its tables may be behind the source. */
    bool late;             /* That is over stall_alert_ms. */
    bool stalled;          /* It needs an operator. */
    bool overdue;          /* Its oldest unapplied transaction arrived over stall_alert_ms ago. */
    const char *waiting_for;
    const char *last_error;
    const char *last_hint;
    const char *store_error;
};

/* Of a capture that has run, or of a slot that waits for one. */
struct capture_status {
    const char *name; /* The group or the queue that it feeds. */
    bool stopped;     /* It needs an operator. */
    const char *last_error;
    const char *last_hint;
    const char *warning;
    bool has_slot;
    bool measured; /* The source has just told `held_bytes`; otherwise it is the last known. */
    int64_t held_bytes;
};

struct source_status {
    bool is_followed; /* There is one, and no failover has closed the group. */
    bool exists;
    const char *error; /* Why it could not be asked about its slots. */
    const char *load;  /* "due" or "running". */
    const char *load_error;
    const char *load_hint;
    size_t table_count;
    size_t loaded_count;
    int64_t held_bytes;  /* Of log that it keeps for the group. */
    const char *warning; /* That this is past slot_warn_mb, or near the source's own limit. */
    const char *unread_warning; /* That nothing reads a slot, and nothing bounds its log. */
    struct capture_status *captures;
    size_t capture_count;
    const char *input_error; /* With no source: what the input of `put` lacks. */
    const char *input_hint;
};

struct group_status {
    const char *name;
    const char *state;
    const char *sync; /* "on", "off" or "mixed". */
    enum lsn_format lsn_format;
    bool is_stepping;
    lsn_t step_lsn; /* These three are as in the group's state. */
    lsn_t applyupto_lsn;
    int64_t applyupto_time_us;
    bool has_safe_lsn;
    lsn_t safe_lsn;
    double lag_seconds;
    bool late;
    enum forecast_kind verdict;
    bool recoverable;
    lsn_t recovery_lsn;   /* Where a failover would end. */
    const char *reason;   /* Why it is not recoverable. */
    const char *hint;     /* For a failover that is blocked. */
    bool awaits_load;     /* A load is due, or the group has yet to catch up with its copies. */
    const char *failover; /* "running", "unfinished" or "finished". */
    const char *reads;    /* "consistent", or the cause why plain reads are not. */
    const char *reads_reason;
    const char *schema_warning; /* That it is not audited yet. */
    const char *alert_error;    /* Why alerts are waiting to be sent. */
    const char *waiting_for;
    double waiting_seconds;
    const char *waiting_reason; /* Who holds the group back, for how long, and why. */
    const char *target_error;
    struct source_status source;
    struct queue_status *queues;
    size_t queue_count;
};

#endif
