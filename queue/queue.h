/* A durable, ordered store of frames that only appends and drops a prefix. One thread at a time for
 * each handle; open another for another thread. */
#ifndef QUEUE_QUEUE_H
#define QUEUE_QUEUE_H

#include "db/checklist.h"
#include "db/url.h"
#include "message/frame.h"

struct queue;

struct queue_info {
    int64_t first_sequence; /* Of the oldest frame kept; `next_sequence` if there is none. */
    int64_t next_sequence;
    lsn_t complete_lsn; /* The newest frame's `through_lsn`, whether or not it is still kept. */
    int64_t complete_time_us;
    lsn_t deleted_lsn; /* The `through_lsn` of the last frame dropped, or where the queue began. */
    int64_t deleted_time_us;
    int64_t bytes; /* Of the frames kept. */
    bool closed;
    int64_t file_identity; /* Tells a file from its copies; 0 if the store is not one. */
};

struct queue_traits {
    int drop_interval_ms; /* How often a reader that keeps up should drop. */
    bool may_lose_end;    /* A server that is badly set up can forget its newest frames. */
};

/* Makes the store, empty and complete through `start_lsn`. One that exists is left as it is if it
 * was made for the same group and name, and is otherwise ERROR_INPUT. */
bool queue_create(const struct url *url, const char *group, const char *name, lsn_t start_lsn,
                  struct error *err);

/* Removes the store if it is this queue's. One that is already gone is no error. */
bool queue_destroy(const struct url *url, const char *group, const char *name, struct error *err);

/* True only if it is known that there is no store. */
bool queue_is_absent(const struct url *url);

/* Never creates: a missing store is a lost queue. A lock not had in `timeout_ms` is ERROR_HELD. */
struct queue *queue_open(const struct url *url, const char *group, const char *name, int timeout_ms,
                         struct error *err);
void queue_free(struct queue *queue);

bool queue_info(struct queue *queue, struct queue_info *info, struct error *err);

struct queue_traits queue_traits(const struct queue *queue);

/* Adds what could make the store lose frames. */
void queue_check(struct queue *queue, struct checklist *list);

/* Writing. */

/* Durably raises the producer epoch, which fences every earlier writer, and tells where the queue
 * stands. Fails on a closed queue. */
bool queue_claim_writer(struct queue *queue, int64_t *epoch, struct queue_info *info,
                        struct error *err);

/* Takes up, on a new handle, the claim that gave `epoch`, and makes durable all that the queue
 * holds. A later claim is ERROR_FENCED. */
bool queue_resume_writer(struct queue *queue, int64_t epoch, struct queue_info *info,
                         struct error *err);

/* Appends frames that carry the claimed epoch and the next sequence numbers, durably, and wakes the
 * reader. Checked atomically with the append: a later epoch is ERROR_FENCED, and a closed queue is
 * ERROR_FAILED. After a failure the queue holds some prefix of the frames, perhaps none. */
bool queue_append(struct queue *queue, struct frame *const *frames, size_t count,
                  struct error *err);

/* Reading. */

/* The stored frame with this sequence number, or NULL in *frame if it has not been appended yet.
 * One that is missing, dropped or damaged is ERROR_INCONSISTENT, and a newer format ERROR_INPUT. */
bool queue_read(struct queue *queue, int64_t sequence, struct frame **frame, struct error *err);

/* Readable after an append, until queue_clear_wake; -1 if there is none to be had. Once it has been
 * asked for, a frame may be out of queue_read's sight until that wake, or until a queue_info. */
int queue_wake_fd(struct queue *queue);
void queue_clear_wake(struct queue *queue);

/* Raises the reader epoch, which fences every earlier handle's queue_drop. Whatever can be read
 * after this is durable, even a write whose producer died before it was flushed. */
bool queue_claim_reader(struct queue *queue, struct error *err);

/* Drops frames up to and including `sequence`. Needs the reader claim, else ERROR_FENCED. The work
 * is bounded, so that it can stop short; *dropped is the last sequence number now gone. It need
 * not be durable: frames may come back. */
bool queue_drop(struct queue *queue, int64_t sequence, int64_t *dropped, struct error *err);

/* Failover. Each is durable and safe to repeat. */

bool queue_set_closed(struct queue *queue, bool closed, struct error *err);

/* Drops every frame of a closed queue, and leaves it complete and deleted through `lsn`. */
bool queue_purge(struct queue *queue, lsn_t lsn, int64_t time_us, struct error *err);

#endif
