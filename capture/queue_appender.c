#include "capture/queue_appender.h"

#include "base/crash.h"
#include "base/mem.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* As much again can be in the append under way. */
#define PENDING_LIMIT (4 * MEBIBYTE)

struct frame_list {
    struct frame **frames;
    size_t count;
    size_t capacity;
    size_t size;
};

struct queue_appender {
    struct queue *queue; /* The thread's while there is work; the caller's once it has drained. */
    pthread_t thread;

    pthread_mutex_t mutex;
    pthread_cond_t changed; /* Each side signals the other. */
    struct frame_list pending;
    bool appending;
    bool closing;
    lsn_t durable_lsn;
    struct error failure;
};

static void list_clear(struct frame_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->frames[i]);
    }
    list->count = 0;
    list->size = 0;
}

static bool has_failed(const struct queue_appender *feed)
{
    return feed->failure.kind != ERROR_NONE;
}

/* Swaps the empty `batch` for what is pending. False when the feed is closing. */
static bool take_pending(struct queue_appender *feed, struct frame_list *batch)
{
    pthread_mutex_lock(&feed->mutex);
    while (feed->pending.count == 0 && !feed->closing) {
        pthread_cond_wait(&feed->changed, &feed->mutex);
    }
    bool taken = !feed->closing;
    if (taken) {
        struct frame_list empty = *batch;
        *batch = feed->pending;
        feed->pending = empty;
        feed->appending = true;
    }
    pthread_mutex_unlock(&feed->mutex);
    pthread_cond_broadcast(&feed->changed);
    return taken;
}

static void *feed_run(void *context)
{
    struct queue_appender *feed = context;
    struct frame_list batch = {0};
    bool ok = true;
    while (ok && take_pending(feed, &batch)) {
        struct error err = {0};
        ok = queue_append(feed->queue, batch.frames, batch.count, &err) &&
             CRASH_POINT("put.appended");

        pthread_mutex_lock(&feed->mutex);
        if (ok) {
            feed->durable_lsn = batch.frames[batch.count - 1]->header.through_lsn;
        } else {
            feed->failure = err;
        }
        feed->appending = false;
        pthread_mutex_unlock(&feed->mutex);
        pthread_cond_broadcast(&feed->changed);
        list_clear(&batch);
    }
    free(batch.frames);
    return NULL;
}

static void release(struct queue_appender *feed)
{
    list_clear(&feed->pending);
    free(feed->pending.frames);
    pthread_cond_destroy(&feed->changed);
    pthread_mutex_destroy(&feed->mutex);
    queue_free(feed->queue);
    free(feed);
}

struct queue_appender *queue_appender_start(struct queue *queue, lsn_t lsn, struct error *err)
{
    struct queue_appender *feed = mem_zeroed(1, sizeof *feed);
    feed->queue = queue;
    feed->durable_lsn = lsn;
    pthread_mutex_init(&feed->mutex, NULL);
    pthread_cond_init(&feed->changed, NULL);
    int failure = pthread_create(&feed->thread, NULL, feed_run, feed);
    if (failure != 0) {
        error_record(err, ERROR_FAILED, "cannot start a thread: %s", strerror(failure));
        release(feed);
        return NULL;
    }
    return feed;
}

void queue_appender_free(struct queue_appender *feed)
{
    if (!feed) {
        return;
    }
    pthread_mutex_lock(&feed->mutex);
    feed->closing = true;
    pthread_mutex_unlock(&feed->mutex);
    pthread_cond_broadcast(&feed->changed);
    pthread_join(feed->thread, NULL);
    release(feed);
}

void queue_appender_push(struct queue_appender *feed, struct frame *frame)
{
    struct frame_list *pending = &feed->pending;
    pthread_mutex_lock(&feed->mutex);
    while (pending->size >= PENDING_LIMIT && !has_failed(feed)) {
        pthread_cond_wait(&feed->changed, &feed->mutex);
    }
    if (has_failed(feed)) {
        free(frame);
    } else {
        pending->frames = mem_grow(pending->frames, &pending->capacity, pending->count + 1,
                                   sizeof(struct frame *));
        pending->frames[pending->count++] = frame;
        pending->size += sizeof *frame + frame->size;
    }
    pthread_mutex_unlock(&feed->mutex);
    pthread_cond_broadcast(&feed->changed);
}

bool queue_appender_check(struct queue_appender *feed, struct error *err)
{
    pthread_mutex_lock(&feed->mutex);
    bool failed = has_failed(feed);
    if (failed) {
        *err = feed->failure;
    }
    pthread_mutex_unlock(&feed->mutex);
    return !failed;
}

bool queue_appender_drain(struct queue_appender *feed, struct error *err)
{
    pthread_mutex_lock(&feed->mutex);
    while ((feed->pending.count > 0 || feed->appending) && !has_failed(feed)) {
        pthread_cond_wait(&feed->changed, &feed->mutex);
    }
    pthread_mutex_unlock(&feed->mutex);
    return queue_appender_check(feed, err);
}

bool queue_appender_info(struct queue_appender *feed, struct queue_info *info, struct error *err)
{
    return queue_appender_drain(feed, err) && queue_info(feed->queue, info, err);
}

lsn_t queue_appender_durable_lsn(struct queue_appender *feed)
{
    pthread_mutex_lock(&feed->mutex);
    lsn_t lsn = feed->durable_lsn;
    pthread_mutex_unlock(&feed->mutex);
    return lsn;
}
