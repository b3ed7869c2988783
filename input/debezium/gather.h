/* Finds the events of one transaction at the heads of the partitions. They stay in the queues, so a
 * transaction of any size takes little memory.
 *
 * A connector writes each partition in commit order, and after a restart goes back no further than
 * is safe. So all of a transaction's events in a partition come before the first of a later one. */
#ifndef INPUT_DEBEZIUM_GATHER_H
#define INPUT_DEBEZIUM_GATHER_H

#include "input/debezium/entry.h"
#include "input/debezium/finished.h"

#define DEBEZIUM_MAX_RUNS 64 /* Of the connector, within one transaction. */

/* Events that one run of the connector wrote in a row to one partition. */
struct segment {
    struct topic_partition *partition;
    struct backlog_cursor start;
    int64_t count;
    size_t run; /* An index into the gathering's. */
    uint64_t run_id;
    int64_t last_number;
    lsn_t last_position;
};

/* Start from {0}, and set the first three. */
struct gathering {
    struct backlog *backlog;
    struct inventory *inventory;
    const struct finished *done;

    uint64_t turn; /* Rises with each transaction. */
    struct entry commit;
    struct buf counts;     /* The commit's struct entry_count. */
    struct buf partitions; /* Pointers to those that have been looked at. */
    struct buf segments;
    uint64_t runs[DEBEZIUM_MAX_RUNS];
    size_t run_count;
    uint64_t row_runs; /* A bit for each that has more than messages, which name no run. */
    bool has_repeats;  /* A partition has several segments, or there are several runs. */
    int64_t events;    /* Repeats too. */
    lsn_t first_position;
    lsn_t previous_commit; /* The lowest that an event names. */
};

#define GATHERED(buffer, type) ((type *)(void *)(buffer).data)
#define GATHERED_COUNT(buffer, type) ((buffer).size / sizeof(type))

void gather_free(struct gathering *gathering);

/* Turns to a transaction, and looks at the partitions of the tables that its END counts. */
bool gather_start(struct gathering *gathering, const struct entry *commit, struct error *err);

/* Looks at what one partition, or each, has received since the last look. */
bool gather_partition(struct gathering *gathering, struct topic_partition *partition,
                      struct error *err);
bool gather_all(struct gathering *gathering, struct error *err);

/* Drops the transaction's events from the queues. */
void gather_drop(struct gathering *gathering);

/* Whether each of the table's partitions has reached a later transaction. */
bool gather_is_past(const struct gathering *gathering, const struct collection *collection);

/* Whether this run of the connector has been seen to reach a later transaction. */
bool gather_run_went_on(const struct gathering *gathering, size_t run);

/* The first partition that stands at missing offsets, or NULL. */
struct topic_partition *gather_gap(const struct gathering *gathering);

#endif
