/* What a server process is doing, as pg_stat_activity shows it to its own role. */
#ifndef DB_POSTGRES_ACTIVITY_H
#define DB_POSTGRES_ACTIVITY_H

#include "db/postgres/probe.h"

enum activity_kind {
    ACTIVITY_SILENT, /* It is gone, or does not take up what it has been given. */
    ACTIVITY_WORKING,
    ACTIVITY_BLOCKED, /* By a lock; or the server would not say. */
    ACTIVITY_DISK,    /* It waits for the log to be written. */
    ACTIVITY_STANDBY, /* Its commit waits for a synchronous standby. */
};

struct activity {
    enum activity_kind kind;
    char text[512];     /* What we are waiting for; it follows "waiting for". */
    char progress[128]; /* Changes while a wait that is not a lock's is getting somewhere. */
    char log_end[24];   /* The server's LSN at the first look. */
};

/* `condition` picks the process from pg_stat_activity. `before` is the last look of the same wait,
 * or zeroed. The caller frees it. */
char *activity_query(const char *condition, const struct activity *before);

/* Updates `activity` from a probe that is done with that query. */
void activity_read(const struct probe *probe, struct activity *activity);

#endif
