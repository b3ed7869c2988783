#include "input/debezium/commit_log.h"

#include "base/clock.h"
#include "input/debezium/new_snapshot.h"
#include "input/debezium/scan.h"

/* A repeat has the time of its commit; this allows for clocks and for MySQL's whole seconds. */
#define REPEAT_SLACK_US (2 * US_PER_SECOND)

void commit_log_free(struct commit_log *log)
{
    buf_free(&log->name);
    buf_free(&log->counts);
}

static bool adopt(struct commit_log *log, struct inventory *inventory,
                  struct topic_partition *partition, struct error *err)
{
    if (partition->number != 0) {
        error_record(err, ERROR_INPUT,
                     "the transaction topic has several partitions, so the commit order is lost");
        return error_hint(
            err, "create PREFIX.transaction with one partition, " DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    if (log->partition) {
        error_record(err, ERROR_INPUT, "topic %s is the transaction topic already",
                     log->partition->topic);
        return error_hint(err, "give each connector's topics a group of their own");
    }
    const char *dot = strrchr(partition->topic, '.');
    inventory->prefix =
        dot ? arena_copy(&inventory->arena, partition->topic, (size_t)(dot - partition->topic))
            : NULL;
    log->partition = partition;
    return true;
}

static size_t find_open(const struct commit_log *log, struct transaction_id id)
{
    size_t i = 0;
    while (i < log->open_count && !transaction_id_equals(log->open[i].id, id)) {
        i++;
    }
    return i;
}

bool commit_log_is_open(const struct commit_log *log, struct transaction_id id)
{
    return find_open(log, id) < log->open_count;
}

/* The first to be open is the next to end. The others are repeats, so any of those can go. */
static void begin(struct commit_log *log, const struct envelope *envelope)
{
    size_t i = find_open(log, envelope->id);
    if (i == log->open_count) {
        i = i < COMMIT_LOG_MAX_OPEN ? log->open_count++ : i - 1;
        log->open[i] = (struct open_transaction){envelope->id, envelope->position, 0};
    }
    log->open[i].begins++;
}

static bool read_counts(struct commit_log *log, struct inventory *inventory,
                        const struct envelope *envelope, struct error *err)
{
    struct scan scan = scan_of(envelope->collections);
    int64_t left = envelope->number;
    bool valid = true;
    log->counts.size = 0;
    for (bool listed = scan_enter(&scan, '['); listed && valid && scan_element(&scan);) {
        struct entry_count count = {NULL, -1};
        log->name.size = 0;
        valid = scan_enter(&scan, '{');
        for (struct slice name; valid && scan_field(&scan, &name);) {
            if (slice_equals(name, "data_collection")) {
                scan_string(&scan, false, &log->name);
            } else {
                struct slice value = scan_value(&scan);
                valid = !slice_equals(name, "event_count") || json_to_int64(value, &count.count);
            }
        }
        valid = valid && !scan.bad && count.count >= 0 && count.count <= left &&
                count.count <= UINT32_MAX && log->name.size > 0;
        if (valid) {
            count.collection = inventory_collection(
                inventory, (struct slice){log->name.data, log->name.size}, err);
            if (!count.collection) {
                return false;
            }
            count.collection->announced += count.count;
            left -= count.count;
            buf_add(&log->counts, &count, sizeof count);
        }
    }
    return (valid && left == 0) ||
           error_set(err, ERROR_INPUT, "its data_collections do not add up to its event_count");
}

static bool pass_repeat(struct commit_log *log, const struct envelope *envelope, struct error *err)
{
    if (log->ended.time_us > 0 && envelope->time_us - REPEAT_SLACK_US > log->ended.time_us) {
        error_record(err, ERROR_INPUT,
                     "the position in the source's log goes back: the source has been restored or "
                     "replaced, or its log reset");
        return error_hint(err, DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    size_t i = find_open(log, envelope->id);
    if (i < log->open_count) {
        memmove(&log->open[i], &log->open[i + 1], (--log->open_count - i) * sizeof *log->open);
    }
    return true;
}

/* The END of a GTID that was passed over earlier is no repeat. */
static bool check_order(struct commit_log *log, struct transaction_id id, struct error *err)
{
    for (size_t i = 0; i < COMMIT_LOG_MAX_HOLES; i++) {
        const struct gtid_hole *hole = &log->holes[i];
        if (hole->before.origin == id.origin && id.number > hole->after &&
            id.number < hole->before.number) {
            error_record(err, ERROR_INPUT, "the GTIDs are not in commit order");
            return error_hint(err, "read from the primary, or set "
                                   "replica_preserve_commit_order=ON; " DEBEZIUM_NEW_SNAPSHOT_HINT);
        }
    }
    return true;
}

static void note_hole(struct commit_log *log, struct transaction_id id)
{
    if (id.origin > ORIGIN_BINLOG && id.origin == log->last.origin &&
        id.number - 1 > log->last.number) {
        log->holes[log->hole_count++ % COMMIT_LOG_MAX_HOLES] =
            (struct gtid_hole){log->last.number, id};
    }
    log->last = id;
}

bool commit_log_add(struct commit_log *log, struct inventory *inventory, struct backlog *backlog,
                    struct topic_partition *partition, const struct envelope *envelope,
                    struct error *err)
{
    if (partition != log->partition && !adopt(log, inventory, partition, err)) {
        return false;
    }
    if (envelope->kind == ENVELOPE_BEGIN) {
        begin(log, envelope);
        return true;
    }
    if (finished_has(&log->ended, envelope->id, envelope->position)) {
        return check_order(log, envelope->id, err) && pass_repeat(log, envelope, err);
    }
    if (!read_counts(log, inventory, envelope, err) ||
        !finished_add(&log->ended, envelope->id, envelope->position, envelope->time_us, err)) {
        return false;
    }
    struct entry *entry =
        backlog_add(backlog, &partition->queue, sizeof *entry + log->counts.size, err);
    if (!entry) {
        return false;
    }
    size_t i = find_open(log, envelope->id);
    struct open_transaction open =
        i < log->open_count ? log->open[i] : (struct open_transaction){0};
    memset(entry, 0, sizeof *entry);
    entry->kind = ENTRY_COMMIT;
    entry->offset = partition->next_offset;
    entry->id = envelope->id;
    entry->number = envelope->number;
    entry->position = envelope->position;
    entry->commit.time_us = envelope->time_us;
    entry->commit.begins = open.begins;
    entry->commit.begin_lsn = open.lsn;
    entry->commit.collection_count = log->counts.size / sizeof(struct entry_count);
    memcpy(entry + 1, buf_text(&log->counts), log->counts.size);
    note_hole(log, envelope->id);
    log->open_count = 0;
    log->count++;
    return true;
}
