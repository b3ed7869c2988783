#include "coordinator/forwarded_queue.h"

#include "base/deadline.h"
#include "base/mem.h"
#include "coordinator/forward_answer.h"
#include "coordinator/forwarder.h"
#include "coordinator/store/forwarding.h"
#include "queue/backend.h"

#include <stdatomic.h>
#include <stdlib.h>

/* How long an applier that has ended gets to be replaced. */
#define RESTART_MS 1000

#define NOT_ASKED (-1)

struct forwarded_queue {
    struct queue base;
    struct control *control;
    bool owns_control;
    int timeout_ms;
    struct forward_request request; /* The one that is out. */
    struct error failure;

    struct buf answer;
    struct wire unread;
    int64_t unread_sequence;
};

static bool ask(struct forwarded_queue *queue, int64_t sequence, struct error *err)
{
    queue->request.sequence = sequence;
    return forwarding_ask(queue->control, &queue->request, err);
}

static bool check_running(const struct forwarded_queue *queue, struct error *err)
{
    bool running = false;
    return control_is_locked(queue->control, ROLE_APPLIER, queue->request.queue, &running, err) &&
           (running || error_set(err, ERROR_UNAVAILABLE, "its applier is not running"));
}

/* It polls, since the connection's wakes belong to the caller's loop. */
static bool await_answer(struct forwarded_queue *queue, int64_t sequence, struct error *err)
{
    struct deadline deadline = deadline_in(queue->timeout_ms);
    struct deadline restart = deadline_in(RESTART_MS);
    enum forward_state state = queue->request.sequence == sequence ? FORWARD_PENDING : FORWARD_LOST;
    do {
        if ((state == FORWARD_LOST && !ask(queue, sequence, err)) ||
            !forwarding_fetch(queue->control, &queue->request, &state, &queue->answer, err)) {
            return false;
        }
        if (state == FORWARD_ANSWERED) {
            queue->request.sequence = NOT_ASKED;
            return true;
        }
        if (deadline_has_passed(&restart) && !check_running(queue, err)) {
            return false;
        }
    } while (deadline_pause(&deadline));
    return error_set(err, ERROR_UNAVAILABLE, "its applier has not answered");
}

/* Whatever befalls the control store must not pass for damage to the queue. */
static bool give_up(struct forwarded_queue *queue, struct error *err)
{
    error_record_context(err, "cannot have the frames of queue %s forwarded", queue->request.queue);
    err->kind = ERROR_UNAVAILABLE;
    queue->failure = *err;
    return false;
}

static bool receive(struct forwarded_queue *queue, int64_t sequence, struct error *err)
{
    if (queue->failure.kind != ERROR_NONE) {
        *err = queue->failure;
        return false;
    }
    queue->answer.size = 0;
    queue->unread = (struct wire){0};
    if (!await_answer(queue, sequence, err)) {
        return give_up(queue, err);
    }
    struct wire in = {.at = queue->answer.data, .left = queue->answer.size};
    if (!forward_answer_open(&in, err)) {
        return false;
    }
    queue->unread = in;
    queue->unread_sequence = sequence;
    return true;
}

static bool read_info(struct queue *base, struct queue_info *info, struct error *err)
{
    struct forwarded_queue *queue = (struct forwarded_queue *)base;
    return receive(queue, FORWARD_INFO, err) && forward_answer_take_info(&queue->unread, info, err);
}

static bool ask_for_next(struct forwarded_queue *queue, struct error *err)
{
    int64_t sequence = queue->unread_sequence;
    size_t size = 0;
    for (struct wire in = queue->unread; in.left > 0; sequence++) {
        forward_answer_take_frame(&in, &size);
    }
    return ask(queue, sequence, err) || give_up(queue, err);
}

static bool read_frame(struct queue *base, int64_t sequence, struct frame **frame,
                       struct error *err)
{
    struct forwarded_queue *queue = (struct forwarded_queue *)base;
    if ((queue->unread.left == 0 || queue->unread_sequence != sequence) &&
        !(receive(queue, sequence, err) && ask_for_next(queue, err))) {
        return false;
    }
    size_t size = 0;
    const char *bytes = forward_answer_take_frame(&queue->unread, &size);
    queue->unread_sequence++;
    /* Its applier found it sound, so only the copy can be at fault. */
    return queue_parse_frame(bytes, size, sequence, frame, err) || give_up(queue, err);
}

/* A request that stays behind goes when the next leader, or the queue's applier, starts. */
static void close_queue(struct queue *base)
{
    struct forwarded_queue *queue = (struct forwarded_queue *)base;
    struct error ignored;
    forwarding_withdraw(queue->control, queue->request.queue, queue->request.reader, &ignored);
    if (queue->owns_control) {
        control_free(queue->control);
    }
    buf_free(&queue->answer);
    free(queue);
}

static const struct queue_ops ops = {.close = close_queue, .info = read_info, .read = read_frame};

struct queue *forwarded_queue_open(struct control *control, const char *name, int timeout_ms)
{
    /* Only the leader reads, so the number need not differ from another process's. */
    static atomic_int_least64_t readers;
    struct forwarded_queue *queue = mem_alloc(sizeof *queue);
    *queue = (struct forwarded_queue){
        .base = {&ops},
        .control = control,
        .timeout_ms = timeout_ms,
        .request = {name, atomic_fetch_add(&readers, 1) + 1, NOT_ASKED},
    };
    return &queue->base;
}

struct queue *forwarded_queue_connect(const struct control *control, const char *name,
                                      int timeout_ms, struct error *err)
{
    struct control *own = control_open_again(control, err);
    if (own == NULL) {
        err->kind = ERROR_UNAVAILABLE;
        return NULL;
    }
    struct queue *queue = forwarded_queue_open(own, name, timeout_ms);
    ((struct forwarded_queue *)queue)->owns_control = true;
    return queue;
}
