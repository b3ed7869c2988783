/* The exceptions table: conflicts, errors and skipped changes. */
#ifndef COORDINATOR_EXCEPTIONS_H
#define COORDINATOR_EXCEPTIONS_H

#include "coordinator/publish.h"

struct exception {
    lsn_t lsn;
    int64_t change_number; /* Within the queue's part of the transaction, from 1; 0 for none. */
    const char *table;     /* NULL if no one change is to blame. */
    const char *reason;    /* "duplicate", "missing", "error" or "skipped". */
    const char *detail;
    const char *change; /* In the input format; NULL with `table`. */
    bool is_applied;
    const char *diverges; /* Static: how it makes the target differ. NULL if it does not. */
};

/* Durable. A repeat, by queue, LSN, change number and reason, replaces the earlier row. */
bool exceptions_write(struct control *control, const struct publisher *publisher,
                      const struct exception *exceptions, size_t count, struct error *err);

#endif
