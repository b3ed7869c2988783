/* Telling a server that is working from one that will never answer. Keepalives cannot, since a
 * frozen server's kernel answers them. So when an answer is late, a second connection asks what our
 * server process is doing. That is logged, and only a wait that gets nowhere is given up. */
#ifndef DB_POSTGRES_STALL_WATCH_H
#define DB_POSTGRES_STALL_WATCH_H

#include "base/error.h"
#include "db/postgres/activity.h"
#include "db/postgres/probe.h"

struct stall_watch {
    PGconn *beside;
    const char *name;    /* Of the server, for messages. */
    char condition[128]; /* Picks the process from pg_stat_activity; "" while it is unknown. */
    int limit_ms;        /* For a server that shows no sign of working. */
    int answer_limit_ms; /* For any answer; 0 for none. */

    /* The wait under way, if began_us is not 0. */
    int64_t began_us;
    int64_t alive_us;
    int64_t look_us; /* When the next probe is due; or when the present one last got further. */
    int64_t told_us;
    struct probe *probe;
    struct activity activity;
};

enum stall_outcome {
    STALL_READY,
    STALL_PENDING, /* Only when not blocking. */
    STALL_GIVEN_UP,
};

/* Waits for `awaited`. Without `block`, call it a few times a second while an answer is due. */
enum stall_outcome stall_watch_wait(struct stall_watch *watch, struct pollfd awaited, bool block,
                                    struct error *err);

/* Ends the wait under way, if any. */
void stall_watch_reset(struct stall_watch *watch);

#endif
