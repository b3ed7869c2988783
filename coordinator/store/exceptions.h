/* The exceptions table: conflicts, errors and skipped changes. */
#ifndef COORDINATOR_STORE_EXCEPTIONS_H
#define COORDINATOR_STORE_EXCEPTIONS_H

#include "coordinator/store/publish.h"

struct exception {
    const char *queue; /* For exceptions_write, if it is not the publisher's; else NULL. */
    lsn_t lsn;
    int64_t change_number; /* Within the queue's part of the transaction, from 1; 0 for none. */
    const char *table;     /* NULL if no one change is to blame. */
    const char *reason;    /* "duplicate", "missing", "error", "skipped" or "repaired". */
    const char *detail;
    const char *change; /* In the input format; NULL with `table`. */
    bool is_applied;
    bool stops;           /* It stops the queue, and is open until exceptions_resolve. */
    const char *diverges; /* Static: how it makes the target differ. NULL if it does not. */
};

/* Durable. A repeat, by queue, LSN, change number and reason, replaces the earlier row. */
bool exceptions_write(struct control *control, const struct publisher *publisher,
                      const struct exception *exceptions, size_t count, struct error *err);

/* Closes the open exceptions that the queue has since got past, by its published position. These
 * two run inside a write on the group. */
bool exceptions_resolve(struct control *control, const char *queue, struct error *err);

/* Closes those that are left, whose transactions a purge deletes. */
bool exceptions_abandon(struct control *control, const char *queue, struct error *err);

#define EXCEPTION_REPAIRED "repaired"

/* For a repair, which has no claim on the queue's row. Each runs inside a write on the group. */

/* The highest change number of the queue's repairs at `lsn`; 0 if there are none. */
bool exceptions_last_repair(struct control *control, const char *queue, lsn_t lsn, int64_t *number,
                            struct error *err);
bool exceptions_add(struct control *control, const char *queue, const struct exception *exception,
                    struct error *err);

/* Marks the repairs at `lsn` above that change number as applied. */
bool exceptions_confirm_repairs(struct control *control, const char *queue, lsn_t lsn,
                                int64_t after_number, struct error *err);

#endif
