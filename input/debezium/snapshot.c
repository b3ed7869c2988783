#include "input/debezium/snapshot.h"

#include "input/debezium/scan.h"

bool snapshot_add_row(struct snapshot *snapshot, struct topic_partition *partition,
                      const struct envelope *row)
{
    if (row->position != snapshot->position || row->run != snapshot->run) {
        if (row->position != snapshot->position ? row->position < snapshot->position
                                                : row->run < snapshot->run) {
            return false;
        }
        *snapshot = (struct snapshot){
            .take = snapshot->take + 1,
            .position = row->position,
            .run = row->run,
            .time_us = row->time_us,
            .started_ms = snapshot->started_ms,
            .completed_ms = snapshot->completed_ms,
        };
    }
    struct collection *collection = partition->collection;
    if (collection->snapshot_take != snapshot->take) {
        collection->snapshot_take = snapshot->take;
        collection->snapshot_rows = 0;
        collection->snapshot_ended = false;
    }
    if (partition->snapshot_take != snapshot->take) {
        partition->snapshot_take = snapshot->take;
        partition->snapshot_rows = 0;
    }
    snapshot->rows++;
    collection->snapshot_rows++;
    partition->snapshot_rows++;
    snapshot->firsts += row->mark == MARK_FIRST;
    snapshot->has_last |= row->mark == MARK_LAST;
    snapshot->gap = partition->follows_gap ? partition : snapshot->gap;
    partition->ends_in_snapshot = row->mark != MARK_LAST && row->mark != MARK_LAST_IN_TABLE;
    collection->snapshot_ended |= !partition->ends_in_snapshot;
    return true;
}

/* Each table of a list with commas is to be scanned. */
static bool list_tables(struct inventory *inventory, struct slice list, int64_t time_ms,
                        struct error *err)
{
    while (list.size > 0) {
        const char *comma = memchr(list.data, ',', list.size);
        size_t size = comma ? (size_t)(comma - list.data) : list.size;
        struct collection *collection =
            inventory_collection(inventory, (struct slice){list.data, size}, err);
        if (!collection) {
            return false;
        }
        collection->listed_ms = time_ms > collection->listed_ms ? time_ms : collection->listed_ms;
        size += comma != NULL;
        list = (struct slice){list.data + size, list.size - size};
    }
    return true;
}

static struct slice text_of(struct slice object, const char *field, struct buf *out)
{
    struct scan scan = scan_of(json_field(object, field));
    out->size = 0;
    scan_string(&scan, false, out);
    return (struct slice){buf_text(out), out->size};
}

static bool add_scan(struct inventory *inventory, struct slice data, int64_t time_ms,
                     struct error *err)
{
    struct buf *text = &inventory->scratch;
    int64_t rows = 0;
    if (!list_tables(inventory, text_of(data, "data_collections", text), time_ms, err)) {
        return false;
    }
    if (!json_to_int64(json_unquoted(json_field(data, "total_rows_scanned")), &rows)) {
        return true;
    }
    struct collection *collection =
        inventory_collection(inventory, text_of(data, "scanned_collection", text), err);
    if (collection && time_ms >= collection->scanned_ms) {
        collection->scanned_ms = time_ms;
        collection->scanned_rows = rows;
    }
    return collection != NULL;
}

bool snapshot_add_notification(struct snapshot *snapshot, struct inventory *inventory,
                               struct slice payload, struct error *err)
{
    struct slice type = json_field(payload, "type");
    int64_t time_ms = 0;
    if (!slice_equals(json_field(payload, "aggregate_type"), "\"Initial Snapshot\"") ||
        !json_to_int64(json_field(payload, "timestamp"), &time_ms)) {
        return true;
    }
    if (slice_equals(type, "\"STARTED\"") && time_ms > snapshot->started_ms) {
        snapshot->started_ms = time_ms;
    } else if (slice_equals(type, "\"COMPLETED\"") && time_ms > snapshot->completed_ms) {
        snapshot->completed_ms = time_ms;
    }
    return !slice_equals(type, "\"TABLE_SCAN_COMPLETED\"") ||
           add_scan(inventory, json_field(payload, "additional_data"), time_ms, err);
}

static bool is_scanned(const struct snapshot *snapshot, const struct collection *collection)
{
    return snapshot->started_ms > 0 && collection->scanned_ms >= snapshot->started_ms;
}

bool snapshot_is_counted(const struct snapshot *snapshot, const struct inventory *inventory)
{
    bool any = false;
    if (snapshot->started_ms == 0 || snapshot->completed_ms < snapshot->started_ms) {
        return false;
    }
    for (size_t i = 0; i < inventory->collection_count; i++) {
        const struct collection *collection = inventory->collections[i];
        bool takes_part = collection->listed_ms >= snapshot->started_ms ||
                          (snapshot->take > 0 && collection->snapshot_take == snapshot->take);
        if (takes_part && !is_scanned(snapshot, collection)) {
            return false;
        }
        any |= takes_part;
    }
    return any;
}

/* Fewer events than ENDs have counted, with a partition that does not get beyond the snapshot. */
static bool is_cut(const struct snapshot *snapshot, const struct collection *collection)
{
    bool stops_early = collection->partition_count == 0;
    for (size_t i = 0; i < collection->partition_count; i++) {
        const struct topic_partition *partition = collection->partitions[i];
        stops_early |=
            (partition->snapshot_take == snapshot->take && partition->ends_in_snapshot) ||
            (size_t)partition->number >= collection->partition_count;
    }
    return stops_early && collection->received < collection->announced;
}

static bool check_table(const struct snapshot *snapshot, struct inventory *inventory,
                        const struct collection *collection, bool may_be_cut, struct error *err)
{
    int64_t rows = collection->snapshot_take == snapshot->take ? collection->snapshot_rows : 0;
    if (is_scanned(snapshot, collection)) {
        return rows == collection->scanned_rows ||
               error_set(err, ERROR_INPUT, "%s has %" PRId64 " of the snapshot's %" PRId64 " rows",
                         inventory_topic_of(inventory, collection), rows, collection->scanned_rows);
    }
    /* The only row of a table may lack its mark. */
    if ((rows > 1 && !collection->snapshot_ended) ||
        (may_be_cut && snapshot->rows > 0 && is_cut(snapshot, collection))) {
        return error_set(err, ERROR_INPUT, "%s has not reached the end of the snapshot",
                         inventory_topic_of(inventory, collection));
    }
    return true;
}

bool snapshot_check(const struct snapshot *snapshot, struct inventory *inventory, bool may_be_cut,
                    struct error *err)
{
    if (snapshot->gap) {
        return error_set(err, ERROR_INPUT, "topic %s lacks offsets among the snapshot's rows",
                         snapshot->gap->topic);
    }
    if (snapshot->firsts > 1) {
        return error_set(err, ERROR_INPUT,
                         "the snapshot was taken twice at one position, and the records have no "
                         "headers to tell the two apart");
    }
    for (size_t i = 0; i < inventory->collection_count; i++) {
        if (!check_table(snapshot, inventory, inventory->collections[i], may_be_cut, err)) {
            return false;
        }
    }
    return snapshot->rows == 0 || snapshot->has_last || snapshot_is_counted(snapshot, inventory) ||
           error_set(err, ERROR_INPUT, "the snapshot's last row has not come");
}
