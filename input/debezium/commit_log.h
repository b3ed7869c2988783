/* Turns the transaction topic into one entry for each transaction, in commit order. A connector
 * that starts again repeats BEGINs and ENDs; a transaction's first END is the one that counts. */
#ifndef INPUT_DEBEZIUM_COMMIT_LOG_H
#define INPUT_DEBEZIUM_COMMIT_LOG_H

#include "input/debezium/entry.h"
#include "input/debezium/finished.h"

#define COMMIT_LOG_MAX_OPEN 64
#define COMMIT_LOG_MAX_HOLES 64

/* GTIDs that the topic went past without an END, as it does for DDL. */
struct gtid_hole {
    int64_t after;
    struct transaction_id before;
};

struct open_transaction {
    struct transaction_id id;
    lsn_t lsn;
    int64_t begins;
};

/* Start from {0}. */
struct commit_log {
    struct topic_partition *partition; /* NULL until its first record. */
    struct finished ended;
    int64_t count; /* Of entries made. */
    struct open_transaction open[COMMIT_LOG_MAX_OPEN];
    size_t open_count;
    struct transaction_id last;
    struct gtid_hole holes[COMMIT_LOG_MAX_HOLES]; /* The latest ones. */
    size_t hole_count;
    struct buf name;
    struct buf counts;
};

void commit_log_free(struct commit_log *log);

/* Takes a BEGIN or an END, at the partition's next offset. */
bool commit_log_add(struct commit_log *log, struct inventory *inventory, struct backlog *backlog,
                    struct topic_partition *partition, const struct envelope *envelope,
                    struct error *err);

/* Whether it has been begun since the last first END, and has not ended. */
bool commit_log_is_open(const struct commit_log *log, struct transaction_id id);

#endif
