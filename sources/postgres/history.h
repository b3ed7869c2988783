/* Notices a source that was restored from a copy of its files, which keeps its identity.
 *
 * Its log then ends below the queues, but only until it has grown again. After that the sign is a
 * record that lies below the queues' LSN and was written since the server started, when the queues
 * had that LSN from before. */
#ifndef SOURCES_POSTGRES_HISTORY_H
#define SOURCES_POSTGRES_HISTORY_H

#include "sources/postgres/connection.h"

struct history {
    const char *group;
    lsn_t known_lsn;      /* The highest that a queue has. */
    int64_t restarted_us; /* When the server started, if that is since; otherwise 0. */
};

/* Looks at the end of the log and at its last checkpoint. A rewind is ERROR_INCONSISTENT. */
bool history_read(const struct pg_source *source, const struct source_consumer *consumer,
                  struct history *history, struct error *err);

/* The same for a commit. After a restart, give it each one from the slot's position on. */
bool history_check_commit(const struct history *history, lsn_t start, int64_t time_us,
                          struct error *err);

#endif
