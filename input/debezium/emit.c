/* Gives a whole transaction, or the snapshot, to the sink. */
#include "input/debezium/assembler.h"

#include "base/invariant.h"

#include <stdlib.h>
#include <string.h>

static enum change_op op_of(const struct entry *entry)
{
    if (entry->op == 'u' || entry->half == HALF_CREATE) {
        return CHANGE_UPDATE;
    }
    if (entry->op == 'd') {
        return CHANGE_DELETE;
    }
    return entry->op == 't' ? CHANGE_TRUNCATE : CHANGE_INSERT;
}

/* `old` has the row as it was: for a change of key, the delete that came before `entry`. */
static bool emit_change(struct debezium_assembler *assembler,
                        const struct topic_partition *partition, const struct entry *entry,
                        const struct entry *old, struct error *err)
{
    const struct debezium_event event = {
        .op = op_of(entry),
        .in_snapshot = entry->kind == ENTRY_SNAPSHOT_ROW,
        .table = &entry->event.collection->table,
        .key_schema = old->event.key_schema,
        .value_schema = entry->event.value_schema,
        .key = entry_key(old),
        .before = entry_before(old),
        .after = entry_after(entry),
    };
    return !event.table->name ||
           debezium_decode(assembler->decoder, &event, &assembler->sink, err) ||
           error_wrap(err, "topic %s, partition %" PRId32 ", offset %" PRId64, partition->topic,
                      partition->number, entry->offset);
}

static bool peek_merged(struct debezium_assembler *assembler, const struct merged *record,
                        const struct entry **entry, struct error *err)
{
    INVARIANT(record != NULL); /* The proof has found both halves of each change of key. */
    struct backlog_cursor at = record->at;
    return entry_peek(assembler->backlog, record->partition, &at, entry, err);
}

static bool emit_merged(struct debezium_assembler *assembler, size_t index, struct error *err)
{
    const struct merged *record = &assembler->merge.group[index];
    const struct entry *entry;
    if (record->original != index || record->entry.half == HALF_DELETE) {
        return true;
    }
    if (!peek_merged(assembler, record, &entry, err)) {
        return false;
    }
    const struct entry *old = entry;
    return (record->entry.half != HALF_CREATE ||
            peek_merged(assembler, merge_other_half(&assembler->merge, index), &old, err)) &&
           emit_change(assembler, record->partition, entry, old, err);
}

bool emit_transaction(struct debezium_assembler *assembler, lsn_t lsn, struct error *err)
{
    struct merge *merge = &assembler->merge;
    bool ok = merge_start(merge, &assembler->gathering, err);
    while (ok && merge->heap_count > 0) {
        ok = merge_next(merge, err);
        for (size_t i = 0; ok && i < merge->group_count; i++) {
            ok = emit_merged(assembler, i, err);
        }
    }
    return ok && assembler->sink.commit(assembler->sink.context, lsn,
                                        assembler->gathering.commit.commit.time_us, err);
}

/* Whatever lies before or among the rows is older than they are, and part of the load. */
static bool emit_rows(struct debezium_assembler *assembler, struct topic_partition *partition,
                      struct error *err)
{
    const struct snapshot *snapshot = &assembler->snapshot;
    int64_t left = partition->snapshot_take == snapshot->take ? partition->snapshot_rows : 0;
    while (left > 0) {
        struct backlog_cursor cursor = partition->queue.head;
        const struct entry *entry;
        if (!entry_peek(assembler->backlog, partition, &cursor, &entry, err)) {
            return false;
        }
        INVARIANT(entry != NULL);
        backlog_step(&cursor);
        if (entry->kind == ENTRY_SNAPSHOT_ROW && entry->position == snapshot->position &&
            entry->event.run == snapshot->run) {
            if (!emit_change(assembler, partition, entry, entry, err)) {
                return false;
            }
            left--;
        } else if (entry->kind == ENTRY_EVENT &&
                   !finished_add(&assembler->done, entry->id, LSN_NONE, 0, err)) {
            return false;
        }
        backlog_drop(assembler->backlog, &partition->queue, cursor);
    }
    return true;
}

static int compare_partitions(const void *a, const void *b)
{
    const struct topic_partition *left = *(struct topic_partition *const *)a;
    const struct topic_partition *right = *(struct topic_partition *const *)b;
    int order = strcmp(left->topic, right->topic);
    return order != 0 ? order : (left->number > right->number) - (left->number < right->number);
}

/* In an order that does not depend on how the topics were interleaved. */
bool emit_snapshot(struct debezium_assembler *assembler, struct error *err)
{
    struct inventory *inventory = &assembler->inventory;
    qsort((void *)inventory->partitions, inventory->partition_count, sizeof(void *),
          compare_partitions);
    for (size_t i = 0; i < inventory->partition_count; i++) {
        if (!emit_rows(assembler, inventory->partitions[i], err)) {
            return false;
        }
    }
    return assembler->sink.commit(assembler->sink.context, assembler->snapshot.position,
                                  assembler->snapshot.time_us, err);
}
