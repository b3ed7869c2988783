/* Which transactions a stream has got past. */
#ifndef INPUT_DEBEZIUM_FINISHED_H
#define INPUT_DEBEZIUM_FINISHED_H

#include "base/buf.h"
#include "input/debezium/envelope.h"

#define FINISHED_MAX_ORIGINS 16

/* Start from {0}. */
struct finished {
    lsn_t lsn;
    int64_t time_us;                                     /* The latest of any of them. */
    struct transaction_id highest[FINISHED_MAX_ORIGINS]; /* MySQL's, one for each origin. */
    size_t origin_count;
};

/* `commit_lsn` matters only for PostgreSQL. */
bool finished_has(const struct finished *finished, struct transaction_id id, lsn_t commit_lsn);

/* Adds a transaction, and with it all earlier ones. Fails at the limit of origins. */
bool finished_add(struct finished *finished, struct transaction_id id, lsn_t lsn, int64_t time_us,
                  struct error *err);

/* As text on one line, less the LSN. */
void finished_write(const struct finished *finished, struct buf *out);
bool finished_read(const char *text, struct finished *finished);

#endif
