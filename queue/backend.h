/* What a queue back end supplies. Each operation keeps the contract of its namesake in queue.h. */
#ifndef QUEUE_BACKEND_H
#define QUEUE_BACKEND_H

#include "queue/queue.h"

/* The first member of a back end's own handle. queue.c fills it in. */
struct queue {
    const struct queue_ops *ops;
};

struct queue_ops {
    const struct url_scheme *scheme;
    struct queue_traits traits;

    bool (*create)(const struct url *url, const char *group, const char *name, lsn_t start_lsn,
                   struct error *err);
    bool (*destroy)(const struct url *url, const char *group, const char *name, struct error *err);
    bool (*is_absent)(const struct url *url);
    struct queue *(*open)(const struct url *url, const char *group, const char *name,
                          int timeout_ms, struct error *err);
    void (*close)(struct queue *queue);
    bool (*info)(struct queue *queue, struct queue_info *info, struct error *err);
    void (*check)(struct queue *queue, struct checklist *list); /* May be NULL. */

    bool (*claim_writer)(struct queue *queue, int64_t *epoch, struct queue_info *info,
                         struct error *err);
    bool (*resume_writer)(struct queue *queue, int64_t epoch, struct queue_info *info,
                          struct error *err);
    bool (*append)(struct queue *queue, struct frame *const *frames, size_t count,
                   struct error *err);

    bool (*read)(struct queue *queue, int64_t sequence, struct frame **frame, struct error *err);
    int (*wake_fd)(struct queue *queue);
    void (*clear_wake)(struct queue *queue);
    bool (*claim_reader)(struct queue *queue, struct error *err);
    bool (*drop)(struct queue *queue, int64_t sequence, int64_t *dropped, struct error *err);

    bool (*set_closed)(struct queue *queue, bool closed, struct error *err);
    bool (*purge)(struct queue *queue, lsn_t lsn, int64_t time_us, struct error *err);
};

/* For `read`: frame_parse, and any frame but `sequence` is ERROR_INCONSISTENT. */
bool queue_parse_frame(const void *bytes, size_t size, int64_t sequence, struct frame **frame,
                       struct error *err);

/* From the table in backends.c; NULL if it has none for the URL. */
const struct queue_ops *queue_backend_for(const struct url *url);

#endif
