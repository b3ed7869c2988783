/* Writes the lines of a batch, in bounded memory. A transaction without changes gets none. */
#ifndef TARGETS_RECEIVER_LINES_H
#define TARGETS_RECEIVER_LINES_H

#include "base/buf.h"
#include "base/lsn.h"
#include "targets/receiver/spool.h"

/* Start with the first two. */
struct lines {
    const char *folder;
    const char *queue;
    struct spool spool;
    lsn_t first_lsn; /* Of the transactions that are written whole. */
    lsn_t last_lsn;

    /* The open transaction. */
    lsn_t lsn;
    int64_t time_us;
    struct buf changes; /* Not yet written, with commas between them. */
};

/* Ends the open transaction, unless it is this one. */
bool lines_begin(struct lines *lines, lsn_t lsn, int64_t time_us, struct error *err);

/* One change, as JSON. */
bool lines_add(struct lines *lines, const char *change, size_t size, struct error *err);

bool lines_end(struct lines *lines, struct error *err);
void lines_free(struct lines *lines);

#endif
