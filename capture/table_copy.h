/* Copies one table from a snapshot of the source, in one target transaction. */
#ifndef CAPTURE_TABLE_COPY_H
#define CAPTURE_TABLE_COPY_H

#include "sources/source.h"
#include "targets/loading.h"
#include "targets/shadow.h"

#include <stdatomic.h>

struct table_copier {
    struct source_snapshot *snapshot;
    const struct url_scheme *source_scheme;
    const struct definition *table;
    const char *queue; /* That claims the table. NULL will do for one with no rows. */
    bool replace;
    const struct shadow *shadow; /* That has the rows already; or NULL. */

    /* Both may be NULL. */
    const atomic_bool *cancelled;
    bool (*may_commit)(void *context, struct error *err);
    void *context;

    /* So far, for another thread to read. */
    _Atomic int64_t rows;
    _Atomic int64_t bytes;
};

/* Commits the rows with the snapshot's LSN, or rolls back. */
bool table_copy_run(struct table_copier *copier, struct target *target, struct error *err);

/* A shadow table's `read`, for a copier. */
bool table_copy_read_part(void *copier, const struct table_part *part, const struct rows_sink *sink,
                          struct error *err);

#endif
