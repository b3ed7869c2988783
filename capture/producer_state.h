/* What the files of a producer share. */
#ifndef CAPTURE_PRODUCER_STATE_H
#define CAPTURE_PRODUCER_STATE_H

#include "capture/column_filter.h"
#include "capture/producer.h"
#include "capture/streamed_columns.h"

struct claim {
    char *queue;
    struct site_client_lock *lock;
    bool fed; /* The router has the queue. */
};

struct producer {
    struct site_client site;
    struct group_state *group_state;
    char *only_queue; /* NULL if it feeds the whole group. */
    struct router *router;
    struct column_filter columns;
    struct streamed_columns streamed;
    lsn_t fed_lsn; /* The input has come at least this far. */
    struct claim *claims;
    size_t claim_count;
    size_t claim_capacity;

    int wake_fd;
    int64_t heed_at_us; /* The wakeup is ignored until then. */
    int64_t looked_us;
    int64_t report_at_us; /* No sign of life is reported until then. */
    int64_t adopted;      /* The generation that the router follows. */
    int64_t acknowledged; /* The last one that the control store was told of. */
    int wait_limit_ms;    /* 0 for none. */
    bool control_failing;
    bool stopped;
};

/* producer_group.c */

bool producer_start(struct producer *producer, struct error *err);
bool producer_look(struct producer *producer, struct error *err);
bool producer_adopt_group_state(struct producer *producer, struct error *err);
void producer_drop_claim(struct producer *producer, size_t index);

/* producer_wait.c */

bool producer_await_turn(struct producer *producer, bool needs_room, struct error *err);

#endif
