#include "queue/backend.h"

#include <stdlib.h>

static const struct queue_ops *backend_for(const struct url *url, struct error *err)
{
    const struct queue_ops *ops = queue_backend_for(url);
    if (ops == NULL) {
        error_record(err, ERROR_INPUT, "%s cannot store a queue", url->display);
        error_record_hint(err, "give --store the path of a SQLite file, or kafka://BROKERS/TOPIC");
    }
    return ops;
}

bool queue_create(const struct url *url, const char *group, const char *name, lsn_t start_lsn,
                  struct error *err)
{
    const struct queue_ops *ops = backend_for(url, err);
    return ops != NULL && ops->create(url, group, name, start_lsn, err);
}

bool queue_destroy(const struct url *url, const char *group, const char *name, struct error *err)
{
    const struct queue_ops *ops = backend_for(url, err);
    return ops != NULL && ops->destroy(url, group, name, err);
}

bool queue_is_absent(const struct url *url)
{
    const struct queue_ops *ops = queue_backend_for(url);
    return ops != NULL && ops->is_absent(url);
}

struct queue *queue_open(const struct url *url, const char *group, const char *name, int timeout_ms,
                         struct error *err)
{
    const struct queue_ops *ops = backend_for(url, err);
    struct queue *queue = ops != NULL ? ops->open(url, group, name, timeout_ms, err) : NULL;
    if (queue != NULL) {
        queue->ops = ops;
    }
    return queue;
}

void queue_free(struct queue *queue)
{
    if (queue != NULL) {
        queue->ops->close(queue);
    }
}

bool queue_info(struct queue *queue, struct queue_info *info, struct error *err)
{
    return queue->ops->info(queue, info, err);
}

struct queue_traits queue_traits(const struct queue *queue)
{
    return queue->ops->traits;
}

void queue_check(struct queue *queue, struct checklist *list)
{
    if (queue->ops->check != NULL) {
        queue->ops->check(queue, list);
    }
}

bool queue_claim_writer(struct queue *queue, int64_t *epoch, struct queue_info *info,
                        struct error *err)
{
    return queue->ops->claim_writer(queue, epoch, info, err);
}

bool queue_resume_writer(struct queue *queue, int64_t epoch, struct queue_info *info,
                         struct error *err)
{
    return queue->ops->resume_writer(queue, epoch, info, err);
}

bool queue_append(struct queue *queue, struct frame *const *frames, size_t count, struct error *err)
{
    return count == 0 || queue->ops->append(queue, frames, count, err);
}

bool queue_read(struct queue *queue, int64_t sequence, struct frame **frame, struct error *err)
{
    *frame = NULL;
    return queue->ops->read(queue, sequence, frame, err);
}

bool queue_parse_frame(const void *bytes, size_t size, int64_t sequence, struct frame **frame,
                       struct error *err)
{
    struct frame *parsed = frame_parse(bytes, size, err);
    if (parsed == NULL) {
        return false;
    }
    int64_t found = parsed->header.sequence;
    if (found != sequence) {
        free(parsed);
        return error_set(err, ERROR_INCONSISTENT, "frame %" PRId64 " is stored in its place",
                         found);
    }
    *frame = parsed;
    return true;
}

int queue_wake_fd(struct queue *queue)
{
    return queue->ops->wake_fd(queue);
}

void queue_clear_wake(struct queue *queue)
{
    queue->ops->clear_wake(queue);
}

bool queue_claim_reader(struct queue *queue, struct error *err)
{
    return queue->ops->claim_reader(queue, err);
}

bool queue_drop(struct queue *queue, int64_t sequence, int64_t *dropped, struct error *err)
{
    return queue->ops->drop(queue, sequence, dropped, err);
}

bool queue_set_closed(struct queue *queue, bool closed, struct error *err)
{
    return queue->ops->set_closed(queue, closed, err);
}

bool queue_purge(struct queue *queue, lsn_t lsn, int64_t time_us, struct error *err)
{
    return queue->ops->purge(queue, lsn, time_us, err);
}
