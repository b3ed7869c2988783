/* Decides when the snapshot is the first load, or that the source was empty. */
#include "input/debezium/assembler.h"

#include "base/clock.h"
#include "input/debezium/new_snapshot.h"

/* Kafka orders records only within a partition, so rows can land after the one marked last. With no
 * notifications to count by, watermarks this far apart must show no new row. */
#define QUIET_US (2 * US_PER_SECOND)

/* A partition that begins with something older than the snapshot has lost none of it. */
static bool check_starts(struct debezium_assembler *assembler, struct error *err)
{
    const struct snapshot *snapshot = &assembler->snapshot;
    const struct inventory *inventory = &assembler->inventory;
    for (size_t i = 0; i < inventory->partition_count; i++) {
        const struct topic_partition *partition = inventory->partitions[i];
        bool matters = partition->collection || partition == assembler->log.partition;
        bool begins_earlier =
            partition->first_position != LSN_NONE && partition->first_position < snapshot->position;
        if (matters && partition->first_offset > 0 && !begins_earlier) {
            error_record(err, ERROR_INPUT,
                         "topic %s, partition %" PRId32 ", starts at offset %" PRId64
                         ", so the first load would lack the records before that",
                         partition->topic, partition->number, partition->first_offset);
            return error_hint(err, "read the topics from the beginning; if Kafka has deleted "
                                   "it, " DEBEZIUM_NEW_SNAPSHOT_HINT);
        }
    }
    return true;
}

static bool has_stayed_quiet(struct debezium_assembler *assembler)
{
    if (assembler->quiet_since_us == 0 || assembler->quiet_rows != assembler->snapshot.rows) {
        assembler->quiet_rows = assembler->snapshot.rows;
        assembler->quiet_since_us = clock_monotonic_us();
    }
    return assembler->marked_us - assembler->quiet_since_us >= QUIET_US;
}

static bool is_over(struct debezium_assembler *assembler, enum extent extent, bool at_end)
{
    const struct snapshot *snapshot = &assembler->snapshot;
    if (at_end || snapshot_is_counted(snapshot, &assembler->inventory)) {
        return true;
    }
    bool is_running = snapshot->completed_ms < snapshot->started_ms;
    return extent == EXTENT_WATERMARKS && !is_running &&
           debezium_assembler_needs_watermarks(assembler) && has_stayed_quiet(assembler);
}

/* A connector that copied no rows writes just what one does whose tables were empty, but for the
 * notifications that count them. An input with no record at all says nothing either way. */
static bool check_is_empty(const struct debezium_assembler *assembler, struct error *err)
{
    if (assembler->inventory.partition_count == 0 ||
        snapshot_is_counted(&assembler->snapshot, &assembler->inventory)) {
        return true;
    }
    error_record(err, ERROR_INPUT,
                 "the topics hold no snapshot, nor notifications that the tables were empty, so "
                 "there is no first load");
    return error_hint(err, "set snapshot.mode=initial, " DEBEZIUM_NOTIFICATIONS_HINT
                           "; " DEBEZIUM_NEW_SNAPSHOT_HINT);
}

bool first_load_try(struct debezium_assembler *assembler, enum extent extent, bool at_end,
                    struct error *err)
{
    const struct snapshot *snapshot = &assembler->snapshot;
    struct error lack;
    if (!check_starts(assembler, err)) {
        return false;
    }
    if (!is_over(assembler, extent, at_end) ||
        !snapshot_check(snapshot, &assembler->inventory, at_end, &lack)) {
        return true;
    }
    if (!(snapshot->rows > 0 ? emit_snapshot(assembler, err) : check_is_empty(assembler, err))) {
        return false;
    }
    assembler->is_loaded = true;
    assembler->load_lsn = assembler->done.lsn = snapshot->position;
    return true;
}

void first_load_explain(struct debezium_assembler *assembler, bool at_end, struct error *cause)
{
    if (snapshot_check(&assembler->snapshot, &assembler->inventory, at_end, cause)) {
        error_record(cause, ERROR_INPUT,
                     "the snapshot has %" PRId64 " rows so far, and no notification gives its size",
                     assembler->snapshot.rows);
    }
    error_record_context(cause, "the first load is not whole");
    error_record_hint(cause, "once the snapshot has ended, read every topic from its beginning, "
                             "the transaction topic first; "
                             "a pipe that stays open needs " DEBEZIUM_NOTIFICATIONS_HINT);
}
