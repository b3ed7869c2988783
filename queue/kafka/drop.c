/* Drops frames. A record says so first, and only then are their records deleted: so a frame that is
 * gone without such a record is known to have been lost. */
#include "queue/kafka/store.h"

#include "base/log.h"
#include "base/mem.h"
#include "queue/kafka/admin.h"

#include <stdlib.h>

#define TRIM_WAIT_MS 2000

static void await_trim(struct kafka_queue *store, int timeout_ms)
{
    struct error err;
    if (!kafka_admin_trimmed(&store->reader, store->trim_answers, timeout_ms, &err) &&
        !store->said_untrimmed) {
        log_warning("%s; the topic will go on growing", err.message);
        store->said_untrimmed = true;
    }
}

/* The topic goes on beginning with an anchor, so the state is never deleted. */
bool kafka_trim(struct kafka_queue *store)
{
    size_t before = kafka_anchors_before(&store->anchors, store->head.state.dropped.sequence + 1);
    int64_t offset = before > 0 ? store->anchors.items[before - 1].offset : 0;
    if (offset <= store->low_offset) {
        return false;
    }
    if (store->trim_answers == NULL) {
        store->trim_answers = rd_kafka_queue_new(store->reader.handle);
    }
    await_trim(store, 0);
    rd_kafka_event_destroy(kafka_client_poll(&store->reader, 0));
    kafka_admin_trim(&store->reader, offset, store->trim_answers);
    kafka_forget_below(store, offset);
    return true;
}

static void trim_now(struct kafka_queue *store)
{
    if (kafka_trim(store)) {
        await_trim(store, TRIM_WAIT_MS);
    }
}

static bool check_claim(const struct kafka_queue *store, struct error *err)
{
    return queue_require_reader(
        store->reader_token != 0 && store->reader_token == store->head.state.reader_token, err);
}

bool kafka_queue_claim_reader(struct queue *queue, struct error *err)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    const struct kafka_record claim = {.request = KAFKA_CLAIM_READER, .token = kafka_random()};
    if (store->marks == NULL) {
        store->marks = mem_zeroed(KAFKA_MARK_COUNT, sizeof *store->marks);
    }
    store->reader_token = claim.token;
    return kafka_refresh(store, err) && kafka_submit(store, claim, err);
}

static bool find_end(struct kafka_queue *store, int64_t sequence, struct kafka_mark *end,
                     struct error *err)
{
    const struct kafka_state *state = &store->head.state;
    *end = sequence == state->end.sequence ? state->end : store->marks[sequence % KAFKA_MARK_COUNT];
    struct frame *frame = NULL;
    bool ok = end->sequence == sequence || kafka_read(store, sequence, &frame, end, err);
    free(frame);
    return ok;
}

/* A handle that follows the topic does not wait, so that an election holds up no applier. It meets
 * the record later among the others; one that never lands is made good by the next. */
bool kafka_queue_drop(struct queue *queue, int64_t sequence, int64_t *dropped, struct error *err)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    const struct kafka_state *state = &store->head.state;
    if ((store->tail == NULL && !kafka_refresh(store, err)) || !check_claim(store, err)) {
        return false;
    }
    struct kafka_record record = {.request = KAFKA_DROP, .token = store->reader_token};
    int64_t last = sequence < state->end.sequence ? sequence : state->end.sequence;
    if (last <= state->dropped.sequence) {
        *dropped = state->dropped.sequence;
        return true;
    }
    if (!find_end(store, last, &record.mark, err)) {
        return false;
    }
    if (store->tail != NULL) {
        kafka_trim(store);
        kafka_stamp(store, &record, true);
        if (!kafka_sender_put(&store->sender, &store->address, &record, NULL, err)) {
            return false;
        }
    } else if (kafka_submit(store, record, err) && check_claim(store, err)) {
        trim_now(store);
    } else {
        return false;
    }
    *dropped = last;
    return true;
}

bool kafka_queue_purge(struct queue *queue, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct kafka_queue *store = kafka_queue_of(queue);
    const struct kafka_record purge = {KAFKA_PURGE, .mark = {.lsn = lsn, .time_us = time_us}};
    if (!kafka_refresh(store, err) || !queue_require_closed(store->head.state.closed, err) ||
        !kafka_submit(store, purge, err) || !queue_require_closed(store->head.state.closed, err)) {
        return false;
    }
    trim_now(store);
    return true;
}
