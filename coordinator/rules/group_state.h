/* A group and its queues as one consistent read of the control store found them. */
#ifndef COORDINATOR_RULES_GROUP_STATE_H
#define COORDINATOR_RULES_GROUP_STATE_H

#include "base/lsn.h"
#include "coordinator/rules/settings.h"
#include "message/column_list.h"
#include "message/object_list.h"
#include "message/routes.h"

enum group_phase {
    GROUP_OPEN,
    GROUP_CLOSING,     /* A failover has begun and has no point yet. */
    GROUP_FAILED_OVER, /* It has stored its point. */
};

enum hold_kind {
    HOLD_NONE,
    HOLD_FROZEN,    /* Nothing more is dispatched. */
    HOLD_AT,        /* Nothing above `hold_lsn` is. */
    HOLD_PRODUCERS, /* Producers wait between transactions, once they have fed `hold_lsn`. */
};

struct queue_state {
    const char *name;
    const char *store; /* As stored; see control_resolve. */
    lsn_t start_lsn;   /* Where it joined the group. What lies below is not its concern. */
    struct settings settings;
    bool paused;
    bool loading;       /* It applies nothing until a load has copied its tables. */
    const lsn_t *skips; /* Ascending. */
    size_t skip_count;
    const lsn_t *moves; /* At which it gave up tables, ascending: see coordinator/rules/move.h. */
    size_t move_count;

    /* From mcgsync. */
    int64_t epoch; /* Of the applier that may write this row. */
    lsn_t max_cmt_lsn;
    int64_t max_cmt_time_us;
    lsn_t applied_lsn;
    lsn_t keep_from_lsn; /* A standby of the target may lack it; LSN_NONE if there is none. */
    lsn_t dispatched_lsn;
    int64_t update_time_us;
    int64_t pending_time_us; /* The source time of its oldest unapplied transaction; 0 if none. */
    int64_t applier_generation; /* The latest that its applier has taken up. */
    int64_t producer_generation;
    int64_t file_identity; /* As in queue_info, of what its applier last opened; or 0. */
    bool is_forwarded;     /* A leader has asked its applier for frames. */
    bool stopped;          /* By `last_error`, until resume. */
    lsn_t stopped_lsn;
    const char *last_error; /* Why it is stopped, or what it is retrying; NULL if all is well. */
    const char *last_hint;
    lsn_t barrier_lsn; /* Its applier has applied all that lies below this barrier; or LSN_NONE. */
    const char *barrier_statement; /* That it is replaying there; or NULL. */
};

struct group_state {
    const char *name;
    const char *target;          /* As stored. */
    const char *source;          /* As stored; NULL if there is none. */
    const char *source_token;    /* See source_options. */
    const char *source_identity; /* NULL until the group is set up at its source. */
    bool loaded_once;            /* The first load has ended. */
    bool load_due;               /* The target may lack a claimed table's rows. */
    bool mending;                /* See coordinator/store/mend_state.h. */
    bool is_unverifiable;        /* Its target is a receiver, or its source only streams. */
    int64_t load_requests;       /* For source_state_end_load. */
    /* Raised by every change to the group or its queues other than a publish. */
    int64_t generation;
    struct settings settings;
    struct routes routes; /* Its queue indexes are those of `queues`. */
    struct object_list ignored_objects;
    struct column_list ignored_columns;
    /* The last schema change that has rewritten that setting, and what it was before. */
    lsn_t columns_lsn;
    const char *earlier_columns_text;
    struct column_list earlier_columns;

    enum group_phase phase;
    lsn_t failover_lsn;
    lsn_t applyupto_lsn;       /* LSN_MAX if there is none, or its time has no LSN yet. */
    int64_t applyupto_time_us; /* 0 unless it was given as a source time. */
    lsn_t cleared_lsn;         /* No transaction up to here is later than that time. */
    lsn_t step_lsn;            /* The end of step mode's latest round. */
    const char *diverged;      /* A reason that concerns the whole group; NULL if there is none. */

    enum hold_kind hold; /* HOLD_NONE too if the command that set it has died. */
    lsn_t hold_lsn;
    const char *hold_purpose;

    struct queue_state *queues; /* By name. */
    size_t queue_count;

    struct group_state_memory *memory;
};

/* NULL if the group has no such queue. */
const struct queue_state *group_state_queue(const struct group_state *group, const char *name);

/* NULL if no one queue claims the table. */
const struct queue_state *group_state_queue_of(const struct group_state *group, const char *table);

/* Whether a load is due, or some queue waits for one. */
bool group_state_awaits_load(const struct group_state *group);

/* Whether the queue is set to skip the transaction. */
bool group_state_skips(const struct queue_state *queue, lsn_t lsn);

#endif
