/* Checks each record's offset, and puts it where it waits. */
#include "input/debezium/assembler.h"

#include "input/debezium/new_snapshot.h"
#include "input/json_read.h"

#include <string.h>

static struct entry *add_entry(struct debezium_assembler *assembler,
                               struct topic_partition *partition, enum entry_kind kind,
                               size_t extra, struct error *err)
{
    struct entry *entry =
        backlog_add(assembler->backlog, &partition->queue, sizeof *entry + extra, err);
    if (entry) {
        memset(entry, 0, sizeof *entry);
        entry->kind = (uint8_t)kind;
        entry->offset = partition->next_offset;
    }
    return entry;
}

/* What was read before the gap is still good, so the gap waits its turn. */
static bool add_gap(struct debezium_assembler *assembler, struct topic_partition *partition,
                    int64_t offset, struct error *err)
{
    struct entry *gap = add_entry(assembler, partition, ENTRY_GAP, 0, err);
    if (!gap) {
        return false;
    }
    gap->number = offset;
    partition->follows_gap = true;
    if (partition->ends_in_snapshot && partition->snapshot_take == assembler->snapshot.take) {
        assembler->snapshot.gap = partition;
    }
    return true;
}

static bool add_change(struct debezium_assembler *assembler, struct topic_partition *partition,
                       const struct envelope *envelope, struct error *err)
{
    struct entry *entry = add_entry(
        assembler, partition, envelope->kind == ENVELOPE_EVENT ? ENTRY_EVENT : ENTRY_SNAPSHOT_ROW,
        envelope->key.size + envelope->before.size + envelope->after.size, err);
    if (!entry) {
        return false;
    }
    entry->id = envelope->id;
    entry->number = envelope->number;
    entry->position = envelope->position;
    entry->half = (uint8_t)envelope->half;
    entry->op = envelope->op;
    entry->event.row = envelope->row;
    entry->event.previous_commit = envelope->previous_commit;
    entry->event.run = envelope->run;
    entry->event.collection = partition->collection;
    entry->event.key_schema = partition->key_schema;
    entry->event.value_schema = partition->value_schema;
    entry->event.key_size = (uint32_t)envelope->key.size;
    entry->event.before_size = (uint32_t)envelope->before.size;
    entry->event.after_size = (uint32_t)envelope->after.size;
    char *at = mempcpy(entry + 1, envelope->key.data, envelope->key.size);
    at = mempcpy(at, envelope->before.data, envelope->before.size);
    memcpy(at, envelope->after.data, envelope->after.size);
    return true;
}

static bool add_snapshot_row(struct debezium_assembler *assembler,
                             struct topic_partition *partition, const struct envelope *row,
                             struct error *err)
{
    if (!assembler->is_loaded) {
        return !snapshot_add_row(&assembler->snapshot, partition, row) ||
               add_change(assembler, partition, row, err);
    }
    if (row->position <= assembler->options.after_lsn) {
        assembler->skipped += assembler->skipped_snapshot == LSN_NONE;
        assembler->skipped_snapshot = lsn_max(assembler->skipped_snapshot, row->position);
    } else if (row->position > assembler->load_lsn) {
        stop_at_snapshot(assembler, partition, row->position);
    } else if (row->position == assembler->load_lsn && row->run >= assembler->snapshot.run) {
        error_record(err, ERROR_INPUT,
                     "it is a row of the snapshot, which was taken to have ended");
        return error_hint(err, "set " DEBEZIUM_NOTIFICATIONS_HINT ", " DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    return true;
}

static bool add_row_or_event(struct debezium_assembler *assembler,
                             struct topic_partition *partition, const struct envelope *envelope,
                             struct error *err)
{
    if (partition == assembler->log.partition) {
        return error_set(err, ERROR_INPUT, "it is a change in the transaction topic");
    }
    if (!inventory_follow(&assembler->inventory, partition, envelope, err)) {
        return false;
    }
    if (partition->first_position == LSN_NONE) {
        partition->first_position = envelope->position;
    }
    bool ok = true;
    if (envelope->kind == ENVELOPE_SNAPSHOT_ROW) {
        ok = add_snapshot_row(assembler, partition, envelope, err);
    } else if (envelope->kind == ENVELOPE_EVENT) {
        partition->ends_in_snapshot = false;
        partition->collection->received++;
        ok = transactions_note_event(assembler, envelope, err) &&
             add_change(assembler, partition, envelope, err);
    } else {
        stop_at_truncate(assembler, partition, envelope->position);
    }
    partition->follows_gap = false;
    return ok;
}

static bool add_envelope(struct debezium_assembler *assembler, struct topic_partition *partition,
                         const struct envelope *envelope, struct error *err)
{
    struct inventory *inventory = &assembler->inventory;
    switch (envelope->kind) {
    case ENVELOPE_TOMBSTONE:
        return true;
    case ENVELOPE_UNUSED:
    case ENVELOPE_NOTIFICATION:
        partition->is_unused = !partition->collection && partition != assembler->log.partition;
        return envelope->kind == ENVELOPE_UNUSED || assembler->is_loaded ||
               snapshot_add_notification(&assembler->snapshot, inventory, envelope->payload, err);
    case ENVELOPE_BEGIN:
    case ENVELOPE_END:
        if (partition->collection) {
            return error_set(err, ERROR_INPUT, "it is a BEGIN or END in a table's topic");
        }
        if (!assembler->log.partition) {
            assembler->done_offset = partition->next_offset;
        }
        return inventory_schema(inventory, envelope->value_schema, &partition->value_schema, err) &&
               commit_log_add(&assembler->log, inventory, assembler->backlog, partition, envelope,
                              err);
    default:
        partition->is_unused = false;
        return add_row_or_event(assembler, partition, envelope, err);
    }
}

static bool add_record(struct debezium_assembler *assembler, struct topic_partition *partition,
                       const struct debezium_record *record, struct error *err)
{
    if (record->offset < partition->first_offset) {
        error_record(err, ERROR_INPUT, "it comes after offset %" PRId64, partition->first_offset);
        return error_hint(err, "keep each partition's records in the order of their offsets");
    }
    if (record->offset < partition->next_offset) {
        return true;
    }
    if (record->key.size > JSON_MAX_LINE_SIZE || record->value.size > JSON_MAX_LINE_SIZE) {
        return error_set(err, ERROR_INPUT, "it is larger than the limit of %zu MiB",
                         JSON_MAX_LINE_SIZE / MEBIBYTE);
    }
    assembler->gaps_are_losses = !record->follows;
    if (partition->next_offset < 0) {
        partition->first_offset = record->offset;
    } else if (record->offset > partition->next_offset && !record->follows &&
               !partition->is_unused && !add_gap(assembler, partition, record->offset, err)) {
        return false;
    }
    partition->next_offset = record->offset;
    struct envelope envelope;
    bool ok = envelope_read(record, assembler->options.prefix, partition->key_schema,
                            partition->value_schema, &envelope, err) &&
              add_envelope(assembler, partition, &envelope, err);
    partition->next_offset++;
    return ok;
}

bool debezium_assembler_feed(struct debezium_assembler *assembler,
                             const struct debezium_record *record, struct error *err)
{
    if (record->partition < 0 || record->offset < 0 || record->offset == INT64_MAX) {
        return error_set(err, ERROR_INPUT, "the record's partition or offset is out of range");
    }
    struct topic_partition *partition =
        inventory_partition(&assembler->inventory, record->topic, record->partition, err);
    if (!partition) {
        return false;
    }
    if (!add_record(assembler, partition, record, err)) {
        return error_wrap(err, "topic %s, partition %" PRId32 ", offset %" PRId64, partition->topic,
                          partition->number, record->offset);
    }
    bool held_back = assembler->options.awaits_idle && assembler->extent == EXTENT_UNKNOWN;
    return held_back || !assembler->is_loaded || transactions_advance(assembler, partition, err);
}
