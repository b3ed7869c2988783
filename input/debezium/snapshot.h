/* Whether the connector's initial snapshot is all here. Its rows belong to no transaction, and one
 * that is interrupted is taken again from the start; only the newest take counts.
 *
 * The connector's notifications give each table's rows, which is proof. Without them there are only
 * marks on the last rows, and the end of the input. */
#ifndef INPUT_DEBEZIUM_SNAPSHOT_H
#define INPUT_DEBEZIUM_SNAPSHOT_H

#include "input/debezium/inventory.h"

#define DEBEZIUM_NOTIFICATIONS_HINT                                                                \
    "notification.enabled.channels=sink and notification.sink.topic.name=PREFIX.notifications"

/* Start from {0}. */
struct snapshot {
    uint64_t take; /* Rises with each newer one. */
    lsn_t position;
    uint64_t run;
    int64_t time_us;
    int64_t rows;
    int64_t firsts;
    bool has_last;
    const struct topic_partition *gap; /* One that lacks offsets among the rows. */

    /* The times of the newest notifications. */
    int64_t started_ms;
    int64_t completed_ms;
};

/* Counts a row of the partition's collection. False if it is of an older take. */
bool snapshot_add_row(struct snapshot *snapshot, struct topic_partition *partition,
                      const struct envelope *row);

bool snapshot_add_notification(struct snapshot *snapshot, struct inventory *inventory,
                               struct slice payload, struct error *err);

/* Whether notifications give the rows of every table. */
bool snapshot_is_counted(const struct snapshot *snapshot, const struct inventory *inventory);

/* Fails with what it lacks. `may_be_cut` says that partitions may have more than has been read. */
bool snapshot_check(const struct snapshot *snapshot, struct inventory *inventory, bool may_be_cut,
                    struct error *err);

#endif
