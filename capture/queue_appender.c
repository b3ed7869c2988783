#include "capture/queue_appender.h"

#include "base/crash.h"
#include "base/mem.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* As much again can be in the append under way. */
#define PENDING_LIMIT MEBIBYTE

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

static bool has_failed(const struct queue_appender *appender)
{
    return appender->failure.kind != ERROR_NONE;
}

/* Swaps the empty `batch` for what is pending. False when the appender is closing. */
static bool take_pending(struct queue_appender *appender, struct frame_list *batch)
{
    pthread_mutex_lock(&appender->mutex);
    while (appender->pending.count == 0 && !appender->closing) {
        pthread_cond_wait(&appender->changed, &appender->mutex);
    }
    bool taken = !appender->closing;
    if (taken) {
        struct frame_list empty = *batch;
        *batch = appender->pending;
        appender->pending = empty;
        appender->appending = true;
    }
    pthread_mutex_unlock(&appender->mutex);
    pthread_cond_broadcast(&appender->changed);
    return taken;
}

static void *feed_run(void *context)
{
    struct queue_appender *appender = context;
    struct frame_list batch = {0};
    bool ok = true;
    while (ok && take_pending(appender, &batch)) {
        struct error err = {0};
        ok = queue_append(appender->queue, batch.frames, batch.count, &err) &&
             CRASH_POINT("put.appended");

        pthread_mutex_lock(&appender->mutex);
        if (ok) {
            appender->durable_lsn = batch.frames[batch.count - 1]->header.through_lsn;
        } else {
            appender->failure = err;
        }
        appender->appending = false;
        pthread_mutex_unlock(&appender->mutex);
        pthread_cond_broadcast(&appender->changed);
        list_clear(&batch);
    }
    free(batch.frames);
    return NULL;
}

static void release(struct queue_appender *appender)
{
    list_clear(&appender->pending);
    free(appender->pending.frames);
    pthread_cond_destroy(&appender->changed);
    pthread_mutex_destroy(&appender->mutex);
    queue_free(appender->queue);
    free(appender);
}

struct queue_appender *queue_appender_start(struct queue *queue, lsn_t lsn, struct error *err)
{
    struct queue_appender *appender = mem_zeroed(1, sizeof *appender);
    appender->queue = queue;
    appender->durable_lsn = lsn;
    pthread_mutex_init(&appender->mutex, NULL);
    pthread_cond_init(&appender->changed, NULL);
    int failure = pthread_create(&appender->thread, NULL, feed_run, appender);
    if (failure != 0) {
        error_record(err, ERROR_FAILED, "cannot start a thread: %s", strerror(failure));
        release(appender);
        return NULL;
    }
    return appender;
}

void queue_appender_free(struct queue_appender *appender)
{
    if (!appender) {
        return;
    }
    pthread_mutex_lock(&appender->mutex);
    appender->closing = true;
    pthread_mutex_unlock(&appender->mutex);
    pthread_cond_broadcast(&appender->changed);
    pthread_join(appender->thread, NULL);
    release(appender);
}

void queue_appender_push(struct queue_appender *appender, struct frame *frame)
{
    struct frame_list *pending = &appender->pending;
    pthread_mutex_lock(&appender->mutex);
    while (pending->size >= PENDING_LIMIT && !has_failed(appender)) {
        pthread_cond_wait(&appender->changed, &appender->mutex);
    }
    if (has_failed(appender)) {
        free(frame);
    } else {
        pending->frames = mem_grow(pending->frames, &pending->capacity, pending->count + 1,
                                   sizeof(struct frame *));
        pending->frames[pending->count++] = frame;
        pending->size += sizeof *frame + frame->size;
    }
    pthread_mutex_unlock(&appender->mutex);
    pthread_cond_broadcast(&appender->changed);
}

bool queue_appender_check(struct queue_appender *appender, struct error *err)
{
    pthread_mutex_lock(&appender->mutex);
    bool failed = has_failed(appender);
    if (failed) {
        *err = appender->failure;
    }
    pthread_mutex_unlock(&appender->mutex);
    return !failed;
}

bool queue_appender_drain(struct queue_appender *appender, struct error *err)
{
    pthread_mutex_lock(&appender->mutex);
    while ((appender->pending.count > 0 || appender->appending) && !has_failed(appender)) {
        pthread_cond_wait(&appender->changed, &appender->mutex);
    }
    pthread_mutex_unlock(&appender->mutex);
    return queue_appender_check(appender, err);
}

bool queue_appender_info(struct queue_appender *appender, struct queue_info *info,
                         struct error *err)
{
    return queue_appender_drain(appender, err) && queue_info(appender->queue, info, err);
}

lsn_t queue_appender_durable_lsn(struct queue_appender *appender)
{
    pthread_mutex_lock(&appender->mutex);
    lsn_t lsn = appender->durable_lsn;
    pthread_mutex_unlock(&appender->mutex);
    return lsn;
}
