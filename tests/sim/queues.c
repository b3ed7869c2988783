/* Stands in for a queue back end, and for the thread that appends to it. */
#include "tests/sim/queues.h"

#include "base/mem.h"
#include "capture/queue_appender.h"
#include "coordinator/stores.h"
#include "queue/backend.h"
#include "tests/sim/commands.h"
#include "tests/sim/control.h"

#include <stdlib.h>

struct store {
    struct frame **frames; /* By sequence number less one, also those dropped. */
    size_t count;
    size_t capacity;
    int64_t dropped;
    int64_t dropped_durably;
    int64_t damaged;
    int64_t writer_epoch;
    int64_t reader_epoch;
    bool closed;
    bool lost;
};

struct handle {
    struct queue base;
    struct store *store;
    int64_t reader_epoch;
};

struct queue_appender {
    struct handle *queue;
    struct error failure;
};

static struct store stores[MOST_QUEUES];

void queues_reset(void)
{
    for (struct store *store = stores; store < stores + MOST_QUEUES; store++) {
        for (size_t i = 0; i < store->count; i++) {
            free(store->frames[i]);
        }
        *store = (struct store){.frames = store->frames, .capacity = store->capacity};
    }
}

static struct frame_header header_of(const struct store *store, int64_t sequence)
{
    return sequence > 0 ? store->frames[sequence - 1]->header : (struct frame_header){0};
}

lsn_t queues_received_lsn(int queue)
{
    return header_of(&stores[queue], (int64_t)stores[queue].count).through_lsn;
}

void queues_purge(int queue, lsn_t lsn, int64_t time_us)
{
    struct store *store = &stores[queue];
    struct frame *last = mem_zeroed(1, sizeof *last);
    last->header = (struct frame_header){
        .sequence = (int64_t)store->count + 1, .through_lsn = lsn, .through_time_us = time_us};
    store->frames =
        mem_grow(store->frames, &store->capacity, store->count + 1, sizeof(struct frame *));
    store->frames[store->count++] = last;
    store->dropped = store->dropped_durably = (int64_t)store->count;
}

void queues_lose(int queue)
{
    sim_count(EVENT_lost_queue);
    stores[queue].lost = true;
}

void queues_damage(int queue)
{
    struct store *store = &stores[queue];
    if (store->damaged == 0 && (int64_t)store->count > store->dropped) {
        sim_count(EVENT_damaged_frame);
        store->damaged = store->dropped + 1 + sim_random((int64_t)store->count - store->dropped);
    }
}

void queues_lose_power(void)
{
    for (struct store *store = stores; store < stores + MOST_QUEUES; store++) {
        store->dropped = store->dropped_durably;
    }
}

/* NULL if the call fails. */
static struct store *call_store(struct queue *queue, struct error *err)
{
    struct store *store = ((struct handle *)queue)->store;
    if (!kernel_call(err)) {
        return NULL;
    }
    if (store->lost) {
        error_record(err, ERROR_FAILED, "the store is gone");
        return NULL;
    }
    return store;
}

static struct queue_info describe(const struct store *store)
{
    struct frame_header newest = header_of(store, (int64_t)store->count);
    struct frame_header deleted = header_of(store, store->dropped);
    return (struct queue_info){
        .first_sequence = store->dropped + 1,
        .next_sequence = newest.sequence + 1,
        .complete_lsn = newest.through_lsn,
        .complete_time_us = newest.through_time_us,
        .deleted_lsn = deleted.through_lsn,
        .deleted_time_us = deleted.through_time_us,
        .closed = store->closed,
        .file_identity = store - stores + 1,
    };
}

static bool read_info(struct queue *queue, struct queue_info *info, struct error *err)
{
    const struct store *store = call_store(queue, err);
    if (store != NULL) {
        *info = describe(store);
    }
    return store != NULL;
}

static bool claim_writer(struct queue *queue, int64_t *epoch, struct queue_info *info,
                         struct error *err)
{
    struct store *store = call_store(queue, err);
    if (store == NULL || store->closed) {
        return store != NULL && error_set(err, ERROR_FAILED, "the queue is closed");
    }
    *epoch = ++store->writer_epoch;
    *info = describe(store);
    return true;
}

static bool read_frame(struct queue *queue, int64_t sequence, struct frame **frame,
                       struct error *err)
{
    const struct store *store = call_store(queue, err);
    if (store == NULL || sequence > (int64_t)store->count) {
        return store != NULL;
    }
    if (sequence <= store->dropped || sequence == store->damaged) {
        return error_set(err, ERROR_INCONSISTENT, "frame %" PRId64 " is dropped or damaged",
                         sequence);
    }
    *frame =
        frame_parse(store->frames[sequence - 1]->bytes, store->frames[sequence - 1]->size, err);
    return *frame != NULL;
}

static int wake_fd(struct queue *queue)
{
    (void)queue;
    return WAKE_QUEUE;
}

static void clear_wake(struct queue *queue)
{
    (void)queue;
    kernel_process()->wakes &= ~WAKE_QUEUE;
}

static bool claim_reader(struct queue *queue, struct error *err)
{
    struct store *store = call_store(queue, err);
    if (store != NULL) {
        ((struct handle *)queue)->reader_epoch = ++store->reader_epoch;
        store->dropped_durably = store->dropped;
    }
    return store != NULL;
}

static bool drop(struct queue *queue, int64_t sequence, int64_t *dropped, struct error *err)
{
    struct store *store = call_store(queue, err);
    if (store == NULL || store->reader_epoch != ((struct handle *)queue)->reader_epoch) {
        return store != NULL && error_set(err, ERROR_FENCED, "another reader has the queue");
    }
    sim_trace("drops through LSN %" PRI_LSN, header_of(store, sequence).through_lsn);
    *dropped = store->dropped = sequence > store->dropped ? sequence : store->dropped;
    return true;
}

static bool set_closed(struct queue *queue, bool closed, struct error *err)
{
    struct store *store = call_store(queue, err);
    if (store != NULL) {
        store->closed = closed;
    }
    return store != NULL;
}

static void close_queue(struct queue *queue)
{
    free(queue);
}

static const struct queue_ops ops = {
    .traits = {.drop_interval_ms = 100},
    .close = close_queue,
    .info = read_info,
    .claim_writer = claim_writer,
    .read = read_frame,
    .wake_fd = wake_fd,
    .clear_wake = clear_wake,
    .claim_reader = claim_reader,
    .drop = drop,
    .set_closed = set_closed,
};

STAND_IN(queue_open);
struct queue *sim_queue_open(const struct url *url, const char *group, const char *name,
                             int timeout_ms, struct error *err)
{
    (void)url, (void)group, (void)timeout_ms;
    int host = kernel_process()->queue;
    bool is_elsewhere = stored.is_spread && host >= 0 && host != control_index(name);
    bool is_applier = kernel_process()->main == command_apply;
    if (is_elsewhere && !(stored.has_namesakes && is_applier)) {
        error_record(err, ERROR_FAILED, "the store is on another host");
        return NULL;
    }
    struct handle *handle = mem_alloc(sizeof *handle);
    *handle = (struct handle){{&ops}, &stores[is_elsewhere ? host : control_index(name)], 0};
    if (call_store(&handle->base, err) == NULL) {
        free(handle);
        return NULL;
    }
    return &handle->base;
}

STAND_IN(queue_appender_start);
struct queue_appender *sim_queue_appender_start(struct queue *queue, lsn_t lsn, struct error *err)
{
    (void)lsn, (void)err;
    struct queue_appender *appender = mem_zeroed(1, sizeof *appender);
    appender->queue = (struct handle *)queue;
    return appender;
}

STAND_IN(queue_appender_free);
void sim_queue_appender_free(struct queue_appender *appender)
{
    free(appender->queue);
    free(appender);
}

STAND_IN(queue_appender_push);
void sim_queue_appender_push(struct queue_appender *appender, struct frame *frame)
{
    struct error *err = &appender->failure;
    struct store *store = err->kind == ERROR_NONE ? call_store(&appender->queue->base, err) : NULL;
    if (store != NULL && (store->closed || store->writer_epoch != frame->header.epoch)) {
        error_record(err, ERROR_FENCED, "the queue is closed, or has another producer");
    }
    if (store == NULL || err->kind != ERROR_NONE) {
        free(frame);
        return;
    }
    sim_trace("appends frame %" PRId64 " through LSN %" PRI_LSN, frame->header.sequence,
              frame->header.through_lsn);
    store->frames =
        mem_grow(store->frames, &store->capacity, store->count + 1, sizeof(struct frame *));
    store->frames[store->count++] = frame;
    store->dropped_durably = store->dropped;
    if (!sim_one_in(50)) {
        kernel_raise(WAKE_QUEUE, (int)(store - stores));
    }
}

STAND_IN(queue_appender_check);
bool sim_queue_appender_check(struct queue_appender *appender, struct error *err)
{
    if (appender->failure.kind != ERROR_NONE) {
        *err = appender->failure;
    }
    return appender->failure.kind == ERROR_NONE;
}

STAND_IN(queue_appender_drain);
bool sim_queue_appender_drain(struct queue_appender *appender, struct error *err)
{
    return sim_queue_appender_check(appender, err);
}
