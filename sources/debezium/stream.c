#include "sources/debezium/stream.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "input/debezium/new_snapshot.h"
#include "input/debezium_read.h"
#include "sources/debezium/position.h"
#include "sources/debezium/resume.h"

#include <stdlib.h>
#include <string.h>

enum {
    BATCH_RECORDS = 1000,
    MOST_HEADERS = 64,
    IDLE_MS = 50,
    ROUND_GAP_MS = 50,
    LIST_GAP_MS = 2000,
    LIST_GAP_WAITING_MS = 250, /* What is missing may be in a new topic. */
    KEEP_GAP_MS = 500,
    HOLD_MS = 2000, /* A transaction that takes this long to become whole is reported. */
};

struct stream {
    const struct source_consumer *consumer;
    struct partitions partitions;
    struct resume resume;
    struct debezium_assembler *assembler;
    bool is_in_round; /* The partitions are being read up to their goals. */
    int64_t round_us; /* When each of these was last done. */
    int64_t listed_us;
    int64_t kept_us;
    int64_t reported_us;
    lsn_t reported_lsn;
    char *kept; /* The last position and hold that the consumer was given. */
    char *hold;
};

static bool is_due(int64_t *last_us, int gap_ms)
{
    int64_t now_us = clock_monotonic_us();
    bool due = now_us - *last_us >= gap_ms * US_PER_MS;
    *last_us = due ? now_us : *last_us;
    return due;
}

static bool feed(struct stream *stream, const struct topic_partition *partition,
                 const rd_kafka_message_t *message, struct error *err)
{
    struct debezium_header headers[MOST_HEADERS];
    struct debezium_record record = {
        .topic = {partition->topic, strlen(partition->topic)},
        .partition = partition->number,
        .offset = message->offset,
        .follows = true,
        .key = {message->key, message->key_len},
        .value = {message->payload, message->len},
        .headers = headers,
    };
    rd_kafka_headers_t *list = NULL;
    const char *name = NULL;
    const void *value = NULL;
    size_t size = 0;
    (void)rd_kafka_message_headers(message, &list);
    while (list != NULL && rd_kafka_header_get_all(list, record.header_count, &name, &value,
                                                   &size) == RD_KAFKA_RESP_ERR_NO_ERROR) {
        if (record.header_count == MOST_HEADERS) {
            return error_set(err, ERROR_INPUT, "a record of topic %s has more than %d headers",
                             partition->topic, MOST_HEADERS);
        }
        headers[record.header_count++] =
            (struct debezium_header){{name, strlen(name)}, {value, size}};
    }
    return debezium_assembler_feed(stream->assembler, &record, err);
}

static bool feed_batch(struct stream *stream, bool *is_drained, struct error *err)
{
    bool ok = true;
    for (int count = 0; ok && !*is_drained && count < BATCH_RECORDS; count++) {
        rd_kafka_message_t *message = NULL;
        struct topic_partition *partition = NULL;
        ok = partitions_take(&stream->partitions, &message, &partition, err);
        *is_drained = message == NULL;
        if (message != NULL) {
            ok = feed(stream, partition, message, err);
            rd_kafka_message_destroy(message);
        }
    }
    return ok;
}

static bool follow_watermarks(struct stream *stream, struct error *err)
{
    if (!stream->is_in_round && debezium_assembler_needs_watermarks(stream->assembler) &&
        is_due(&stream->round_us, ROUND_GAP_MS)) {
        debezium_assembler_mark(stream->assembler);
        stream->is_in_round = true;
        stream->listed_us = clock_monotonic_us();
        if (!partitions_discover(&stream->partitions, err) ||
            !partitions_fetch_goals(&stream->partitions, err)) {
            return false;
        }
    }
    if (!stream->is_in_round || !partitions_are_at_goals(&stream->partitions)) {
        return true;
    }
    stream->is_in_round = false;
    return debezium_assembler_caught_up(stream->assembler, err);
}

/* A round that is no longer needed must not keep a paused partition's goal waiting. */
static bool pause_those_ahead(struct stream *stream, struct error *err)
{
    bool ok = true;
    stream->is_in_round &= debezium_assembler_needs_watermarks(stream->assembler);
    for (size_t i = 0; ok && i < stream->partitions.count; i++) {
        struct topic_partition *partition = stream->partitions.items[i];
        bool wants =
            debezium_assembler_wants(stream->assembler, partition->topic, partition->number);
        ok = partitions_set_running(&stream->partitions, partition, wants, err);
    }
    return ok;
}

static bool keep_position(struct stream *stream, bool is_waiting, struct error *err)
{
    const struct source_positions *positions = stream->consumer->positions;
    const struct debezium_position position = debezium_assembler_position(stream->assembler);
    char *text = position_write(&stream->partitions, &position, is_waiting);
    bool ok = text_equal(text, stream->kept) ||
              positions->keep(positions->context, position.lsn, text, err);
    free(stream->kept);
    stream->kept = text;
    return ok;
}

static void report_hold(struct stream *stream, const char *cause)
{
    const struct source_positions *positions = stream->consumer->positions;
    if (cause == NULL || stream->resume.lsn != stream->reported_lsn) {
        stream->reported_lsn = stream->resume.lsn;
        stream->reported_us = clock_monotonic_us();
        cause = NULL;
    } else if (!is_due(&stream->reported_us, HOLD_MS)) {
        return;
    }
    if (!text_equal(cause, stream->hold)) {
        positions->report_hold(positions->context, cause);
        free(stream->hold);
        stream->hold = mem_strdup(cause);
    }
}

/* The connector's heartbeat has no LSN, so it only shows that nothing has followed the last. */
static bool pass_heartbeat(struct stream *stream, struct error *err)
{
    const struct change_sink *sink = &stream->consumer->sink;
    int64_t time_us = stream->partitions.heartbeat_us;
    stream->partitions.heartbeat_us = 0;
    return time_us <= 0 || stream->resume.lsn < lsn_max(stream->consumer->after_lsn, 1) ||
           sink->commit(sink->context, stream->resume.lsn, time_us, err);
}

static bool run_pass(struct stream *stream, struct error *err)
{
    const struct source_consumer *consumer = stream->consumer;
    bool is_drained = false;
    if (!feed_batch(stream, &is_drained, err) || !follow_watermarks(stream, err) ||
        !pause_those_ahead(stream, err)) {
        return false;
    }
    const char *cause = debezium_assembler_waits_for(stream->assembler);
    bool is_waiting = cause != NULL;
    bool has_begun = stream->resume.lsn != LSN_NONE;
    report_hold(stream, cause);
    return (!is_due(&stream->listed_us,
                    is_waiting || !has_begun ? LIST_GAP_WAITING_MS : LIST_GAP_MS) ||
            partitions_discover(&stream->partitions, err)) &&
           (!has_begun || !is_due(&stream->kept_us, KEEP_GAP_MS) ||
            keep_position(stream, is_waiting, err)) &&
           (is_waiting || !is_drained || pass_heartbeat(stream, err)) &&
           consumer->idle(consumer->context, stream->partitions.fd, is_drained ? IDLE_MS : 0, err);
}

/* Queues that have outlived their position need only that the topics still have their last
 * transaction. */
static bool begin(struct stream *stream, struct error *err)
{
    const struct source_consumer *consumer = stream->consumer;
    const struct source_positions *positions = consumer->positions;
    struct debezium_position position = {.lsn = positions->lsn};
    struct debezium_options options = {.prefix = stream->partitions.cluster->prefix};
    if (positions->position != NULL) {
        options.resume = &position;
        if (!position_read(positions->position, &stream->partitions, &position, err)) {
            return false;
        }
    } else if (consumer->after_lsn != LSN_NONE && !positions->replaces_rows) {
        options.after_lsn = consumer->after_lsn - 1;
        stream->partitions.may_lack_start = true;
    }
    const struct change_sink sink = resume_sink(&stream->resume);
    stream->assembler = debezium_assembler_new(&options, consumer->tables, &sink, err);
    bool ok = stream->assembler != NULL && partitions_discover(&stream->partitions, err);
    stream->partitions.may_lack_start = false;
    positions->report_hold(positions->context, NULL);
    return ok;
}

/* The assembler knows no group, and so cannot name the commands. */
static void name_the_procedure(const char *group, struct error *err)
{
    const char *advice = strstr(err->hint, DEBEZIUM_NEW_SNAPSHOT_HINT);
    if (advice != NULL) {
        struct error procedure = {0};
        source_hint_new_snapshot(group, &procedure);
        error_record_hint(err, "%.*s%s", (int)(advice - err->hint), err->hint, procedure.hint);
    }
}

/* A failure here takes the refusal's place, so that capture comes back to it. */
static void report_refusal(const struct stream *stream, struct error *err)
{
    const struct source_positions *positions = stream->consumer->positions;
    lsn_t lsn = LSN_NONE;
    const char *cause =
        stream->assembler != NULL ? debezium_assembler_refused(stream->assembler, &lsn) : NULL;
    (void)(cause == NULL || positions->report_refusal(positions->context, lsn, cause, err));
}

bool debezium_stream(struct debezium_cluster *cluster, const struct source_consumer *consumer,
                     struct error *err)
{
    struct stream stream = {consumer,
                            .resume = {consumer, cluster->group, consumer->positions->lsn}};
    bool ok = partitions_open(&stream.partitions, cluster, err) && begin(&stream, err);
    while (ok) {
        ok = run_pass(&stream, err);
    }
    report_refusal(&stream, err);
    name_the_procedure(cluster->group, err);
    debezium_assembler_free(stream.assembler);
    partitions_close(&stream.partitions);
    free(stream.kept);
    free(stream.hold);
    return false;
}
