/* The table of operations, and those that are a few lines each. */
#include "queue/kafka/store.h"

#include "base/log.h"

/* Each drop is a record, which the producer must read before it knows that its next frame counted.
 */
#define DROP_INTERVAL_MS 1000

struct queue_info kafka_info_of(const struct kafka_state *state)
{
    return (struct queue_info){
        .first_sequence = state->dropped.sequence + 1,
        .next_sequence = state->end.sequence + 1,
        .complete_lsn = state->end.lsn,
        .complete_time_us = state->end.time_us,
        .deleted_lsn = state->dropped.lsn,
        .deleted_time_us = state->dropped.time_us,
        .bytes = state->end.bytes - state->dropped.bytes,
        .closed = state->closed,
    };
}

static bool advise(struct error *err)
{
    return error_hint(err, "lockstep check GROUP names the settings that allow this; "
                           "docs/guides/troubleshooting.md says how to go on");
}

bool kafka_report_truncated(const struct kafka_queue *store, struct error *err)
{
    error_record(err, ERROR_INCONSISTENT,
                 "%s has been truncated or replaced: records that it had acknowledged are gone",
                 store->address.display);
    return advise(err);
}

bool kafka_report_expired(const struct kafka_queue *store, struct error *err)
{
    error_record(err, ERROR_INCONSISTENT,
                 "the records of %s below offset %" PRId64
                 " have expired or been deleted, before the queue was done with them",
                 store->address.display, store->low_offset);
    return advise(err);
}

static bool read_info(struct queue *queue, struct queue_info *info, struct error *err)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    if (!kafka_refresh(store, err)) {
        return false;
    }
    *info = kafka_info_of(&store->head.state);
    return true;
}

static bool read_frame(struct queue *queue, int64_t sequence, struct frame **frame,
                       struct error *err)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    struct kafka_mark end;
    if (!kafka_read(store, sequence, frame, &end, err)) {
        return error_wrap(err, "frame %" PRId64, sequence);
    }
    if (store->marks != NULL && *frame != NULL) {
        store->marks[sequence % KAFKA_MARK_COUNT] = end;
    } else if (store->marks != NULL && store->tail != NULL) {
        kafka_trim(store); /* A drop that was not waited for may have come by. */
    }
    return true;
}

static int wake_fd(struct queue *queue)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    struct error err;
    if (store->tail == NULL) {
        store->tail = kafka_tail_open(&store->address, store->head.offset, &err);
    }
    if (store->tail == NULL) {
        log_warning("%s; polling instead", err.message);
        return -1;
    }
    return kafka_tail_fd(store->tail);
}

static void clear_wake(struct queue *queue)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    if (store->tail != NULL) {
        kafka_tail_clear(store->tail);
    }
}

static bool set_closed(struct queue *queue, bool closed, struct error *err)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    const struct kafka_record record = {.request = closed ? KAFKA_CLOSE : KAFKA_OPEN};
    return kafka_refresh(store, err) && kafka_submit(store, record, err);
}

const struct queue_ops kafka_queue_ops = {
    .scheme = &kafka_scheme,
    .traits = {.drop_interval_ms = DROP_INTERVAL_MS, .may_lose_end = true},
    .create = kafka_queue_create,
    .destroy = kafka_queue_destroy,
    .is_absent = kafka_queue_is_absent,
    .open = kafka_queue_open,
    .close = kafka_queue_close,
    .info = read_info,
    .check = kafka_queue_check,
    .claim_writer = kafka_queue_claim_writer,
    .resume_writer = kafka_queue_resume_writer,
    .append = kafka_queue_append,
    .read = read_frame,
    .wake_fd = wake_fd,
    .clear_wake = clear_wake,
    .claim_reader = kafka_queue_claim_reader,
    .drop = kafka_queue_drop,
    .set_closed = set_closed,
    .purge = kafka_queue_purge,
};
