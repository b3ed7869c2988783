/* The files in a receiver's folder that hold a batch or a copy. Its writer keeps each locked, so
 * one that is neither locked nor listed in the progress file was left by a process that died. */
#ifndef TARGETS_RECEIVER_SPOOL_H
#define TARGETS_RECEIVER_SPOOL_H

#include "db/sql.h"

#include <stdio.h>

/* A copy is named spool-THREAD-TIME.tmp, and a batch spool-THREAD-TIME.QUEUE.tmp. */
#define SPOOL_PREFIX "spool-"

/* Start from {0}. */
struct spool {
    FILE *file; /* NULL until it is created. */
    char *path;
    const char *name; /* The end of `path`. */
    int64_t size;
    bool is_kept; /* A commit may have listed it. */
};

/* For a batch of a round whose first queue is `queue`; with NULL, for a copy. */
bool spool_create(struct spool *spool, const char *folder, const char *queue, struct error *err);

bool spool_write(struct spool *spool, const char *data, size_t size, struct error *err);
bool spool_flush(struct spool *spool, struct error *err);

/* Makes its contents and its name survive a power loss. */
bool spool_sync(struct spool *spool, struct error *err);

/* Deletes the file, unless it is kept. */
void spool_close(struct spool *spool);

/* Deletes the abandoned copies, and unless `queue` is NULL its abandoned batches. For those, call
 * it after a commit: until then, one that has failed could yet be recovered from SQLite's log. */
void spool_sweep(const char *folder, struct sql *db, const char *queue);

#endif
