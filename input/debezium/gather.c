#include "input/debezium/gather.h"

#include "input/debezium/new_snapshot.h"

void gather_free(struct gathering *gathering)
{
    buf_free(&gathering->counts);
    buf_free(&gathering->partitions);
    buf_free(&gathering->segments);
}

static void join(const struct gathering *gathering, struct collection *collection)
{
    if (collection->turn != gathering->turn) {
        collection->turn = gathering->turn;
        collection->expected = 0;
        collection->found = 0;
    }
}

bool gather_start(struct gathering *gathering, const struct entry *commit, struct error *err)
{
    gathering->turn++;
    gathering->commit = *commit;
    gathering->counts.size = gathering->partitions.size = gathering->segments.size = 0;
    gathering->run_count = 0;
    gathering->row_runs = 0;
    gathering->has_repeats = false;
    gathering->events = 0;
    gathering->first_position = gathering->previous_commit = LSN_MAX;
    size_t count = commit->commit.collection_count;
    buf_add(&gathering->counts, commit + 1, count * sizeof(struct entry_count));
    for (size_t i = 0; i < count; i++) {
        struct entry_count counted = GATHERED(gathering->counts, struct entry_count)[i];
        join(gathering, counted.collection);
        counted.collection->expected += counted.count;
        for (size_t j = 0; j < counted.collection->partition_count; j++) {
            if (!gather_partition(gathering, counted.collection->partitions[j], err)) {
                return false;
            }
        }
    }
    return true;
}

/* Of an entry that is not of this transaction. */
static bool is_earlier(const struct gathering *gathering, const struct entry *entry)
{
    if (entry->kind == ENTRY_SNAPSHOT_ROW) {
        return true; /* Of a snapshot that was given up. */
    }
    if (entry->id.origin == ORIGIN_POSTGRES) {
        return entry->event.previous_commit < gathering->commit.position;
    }
    return finished_has(gathering->done, entry->id, LSN_NONE) ||
           (entry->id.origin == gathering->commit.id.origin &&
            entry->id.number < gathering->commit.id.number);
}

static bool find_run(struct gathering *gathering, uint64_t id, size_t *run, struct error *err)
{
    for (*run = 0; *run < gathering->run_count; ++*run) {
        if (gathering->runs[*run] == id) {
            return true;
        }
    }
    if (*run == DEBEZIUM_MAX_RUNS) {
        error_record(err, ERROR_INPUT,
                     "the connector started more than the limit of %d times in one transaction",
                     DEBEZIUM_MAX_RUNS);
        return error_hint(err, DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    gathering->runs[gathering->run_count++] = id;
    return true;
}

static bool continues(const struct segment *segment, const struct entry *entry)
{
    return entry->event.run == segment->run_id && entry->number > segment->last_number &&
           (entry->event.run != 0 || entry->position >= segment->last_position);
}

/* Without the header that names it, a run shows only as a step back within a partition. */
static bool start_segment(struct gathering *gathering, struct topic_partition *partition,
                          const struct entry *entry, struct error *err)
{
    struct segment segment = {partition, partition->scan, .run_id = entry->event.run};
    uint64_t id = entry->event.run != 0 ? entry->event.run : partition->segment_count;
    if (!find_run(gathering, id, &segment.run, err)) {
        return false;
    }
    if (entry->op != 'm') {
        gathering->has_repeats |=
            gathering->row_runs != 0 && !(gathering->row_runs >> segment.run & 1);
        gathering->row_runs |= UINT64_C(1) << segment.run;
    }
    gathering->has_repeats |= partition->segment_count > 0;
    buf_add(&gathering->segments, &segment, sizeof segment);
    partition->segment = GATHERED_COUNT(gathering->segments, struct segment);
    partition->segment_count++;
    partition->segment_is_open = true;
    return true;
}

static bool add_event(struct gathering *gathering, struct topic_partition *partition,
                      const struct entry *entry, struct error *err)
{
    if (!(partition->segment_is_open &&
          continues(GATHERED(gathering->segments, struct segment) + partition->segment - 1,
                    entry)) &&
        !start_segment(gathering, partition, entry, err)) {
        return false;
    }
    struct segment *segment =
        GATHERED(gathering->segments, struct segment) + partition->segment - 1;
    segment->count++;
    segment->last_number = entry->number;
    segment->last_position = entry->position;
    join(gathering, entry->event.collection);
    entry->event.collection->found++;
    gathering->events++;
    gathering->first_position = lsn_min(gathering->first_position, entry->position);
    gathering->previous_commit = lsn_min(gathering->previous_commit, entry->event.previous_commit);
    return true;
}

bool gather_partition(struct gathering *gathering, struct topic_partition *partition,
                      struct error *err)
{
    if (partition->turn != gathering->turn) {
        partition->turn = gathering->turn;
        partition->scan = partition->queue.head;
        partition->segment = partition->segment_count = 0;
        partition->segment_is_open = partition->is_past = partition->is_at_gap = false;
        buf_add(&gathering->partitions, (const void *)&partition, sizeof(void *));
    }
    while (!partition->is_past && !partition->is_at_gap) {
        const struct entry *entry;
        if (!entry_peek(gathering->backlog, partition, &partition->scan, &entry, err)) {
            return false;
        }
        if (!entry) {
            break;
        }
        if (entry->kind == ENTRY_GAP) {
            partition->is_at_gap = true;
        } else if (entry->kind == ENTRY_EVENT &&
                   transaction_id_equals(entry->id, gathering->commit.id)) {
            if (!add_event(gathering, partition, entry, err)) {
                return false;
            }
            backlog_step(&partition->scan);
        } else if (is_earlier(gathering, entry)) {
            partition->segment_is_open = false;
            backlog_step(&partition->scan);
        } else {
            partition->is_past = true;
            partition->later_run = entry->event.run;
        }
    }
    return true;
}

bool gather_all(struct gathering *gathering, struct error *err)
{
    for (size_t i = 0; i < gathering->inventory->partition_count; i++) {
        struct topic_partition *partition = gathering->inventory->partitions[i];
        if (partition->collection && !gather_partition(gathering, partition, err)) {
            return false;
        }
    }
    return true;
}

static struct topic_partition *partition_at(const struct gathering *gathering, size_t index)
{
    return GATHERED(gathering->partitions, struct topic_partition *)[index];
}

void gather_drop(struct gathering *gathering)
{
    for (size_t i = 0; i < GATHERED_COUNT(gathering->partitions, void *); i++) {
        struct topic_partition *partition = partition_at(gathering, i);
        backlog_drop(gathering->backlog, &partition->queue, partition->scan);
    }
}

bool gather_is_past(const struct gathering *gathering, const struct collection *collection)
{
    for (size_t i = 0; i < collection->partition_count; i++) {
        const struct topic_partition *partition = collection->partitions[i];
        if (partition->turn != gathering->turn || !partition->is_past) {
            return false;
        }
    }
    return collection->partition_count > 0;
}

bool gather_run_went_on(const struct gathering *gathering, size_t run)
{
    for (size_t i = 0; i < GATHERED_COUNT(gathering->partitions, void *); i++) {
        const struct topic_partition *partition = partition_at(gathering, i);
        if (partition->is_past && partition->later_run != 0 &&
            partition->later_run == gathering->runs[run]) {
            return true;
        }
    }
    return false;
}

struct topic_partition *gather_gap(const struct gathering *gathering)
{
    for (size_t i = 0; i < GATHERED_COUNT(gathering->partitions, void *); i++) {
        if (partition_at(gathering, i)->is_at_gap) {
            return partition_at(gathering, i);
        }
    }
    return NULL;
}
