/* Stands in for what appliers write to the control store. */
#include "tests/sim/control.h"

#include "applier/agent/exception_buffer.h"
#include "coordinator/store/time_postings.h"
#include "tests/sim/promises.h"

static struct queue_state *row_of(const char *queue)
{
    return &stored.queues[control_index(queue)];
}

static bool begin_claimed(const struct publisher *publisher, enum sql_access access,
                          struct error *err)
{
    const char *holder = publisher->leader != NULL ? publisher->leader : publisher->queue;
    return control_write_begin(access, err) &&
           (row_of(holder)->epoch == publisher->epoch ||
            error_set(err, ERROR_FENCED, "the queue was taken over"));
}

STAND_IN(publish_claim);
bool sim_publish_claim(struct control *control, struct publisher *publisher, struct error *err)
{
    (void)control;
    if (!control_write_begin(SQL_WRITE, err)) {
        return false;
    }
    publisher->epoch = ++row_of(publisher->queue)->epoch;
    return control_write_end(true, false, err);
}

STAND_IN(publish_position);
bool sim_publish_position(struct control *control, const struct publisher *publisher,
                          const struct queue_position *position, struct error *err)
{
    (void)control;
    if (!begin_claimed(publisher, SQL_WRITE_LAZY, err)) {
        return false;
    }
    sim_trace("publishes %" PRI_LSN ", applied %" PRI_LSN ", dispatched %" PRI_LSN
              ", generation %" PRId64,
              position->max_cmt_lsn, position->applied_lsn, position->dispatched_lsn,
              position->generation);
    promises_check_publish(control_index(publisher->queue), position->max_cmt_lsn);
    struct queue_state *row = row_of(publisher->queue);
    bool moves = row->max_cmt_lsn != position->max_cmt_lsn;
    row->max_cmt_lsn = position->max_cmt_lsn;
    row->max_cmt_time_us = position->max_cmt_time_us;
    if (!position->is_follower) {
        row->applied_lsn = position->applied_lsn;
        row->dispatched_lsn = position->dispatched_lsn;
    }
    row->applier_generation = position->generation;
    if (moves && !sim_one_in(50)) {
        kernel_raise(WAKE_CONTROL, -1);
    }
    return control_write_end(true, false, err);
}

STAND_IN(publish_round);
bool sim_publish_round(struct control *control, const struct publisher *leader,
                       const struct round_position *position, struct error *err)
{
    (void)control;
    if (!begin_claimed(leader, SQL_WRITE_LAZY, err)) {
        return false;
    }
    for (size_t i = 0; i < position->queue_count; i++) {
        const struct queue_applied *queue = &position->queues[i];
        struct queue_state *row = row_of(queue->queue);
        sim_trace("publishes queue %s applied %" PRI_LSN, queue->queue, queue->applied_lsn);
        if (row->applier_generation <= position->generation) {
            row->applied_lsn = queue->applied_lsn;
            row->dispatched_lsn = position->dispatched_lsn;
        }
    }
    return control_write_end(true, false, err);
}

STAND_IN(publish_stop);
bool sim_publish_stop(struct control *control, const struct publisher *publisher, lsn_t lsn,
                      const struct error *cause, struct error *err)
{
    (void)control;
    if (!begin_claimed(publisher, SQL_WRITE, err)) {
        return false;
    }
    sim_count(EVENT_queue_stopped);
    promises_note_stop(lsn);
    sim_trace("%s", cause->message);
    struct queue_state *row = row_of(publisher->queue);
    row->stopped = true;
    row->stopped_lsn = lsn;
    row->last_error = "it has stopped";
    return control_write_end(true, true, err);
}

STAND_IN(publish_trouble);
bool sim_publish_trouble(struct control *control, const struct publisher *publisher,
                         const struct error *cause, struct error *err)
{
    (void)control, (void)cause;
    return begin_claimed(publisher, SQL_WRITE_LAZY, err);
}

STAND_IN(publish_barrier);
bool sim_publish_barrier(struct control *control, const struct publisher *publisher, lsn_t lsn,
                         const char *statement, struct error *err)
{
    (void)control, (void)statement;
    if (!begin_claimed(publisher, SQL_WRITE_LAZY, err)) {
        return false;
    }
    row_of(publisher->queue)->barrier_lsn = lsn;
    return control_write_end(true, true, err);
}

STAND_IN(publish_idle);
bool sim_publish_idle(struct control *control, const char *group, const char *queue,
                      int64_t generation, struct error *err)
{
    (void)control, (void)group;
    if (!control_write_begin(SQL_WRITE_LAZY, err)) {
        return false;
    }
    row_of(queue)->applier_generation = generation;
    return control_write_end(true, false, err);
}

STAND_IN(monitor_write);
bool sim_monitor_write(struct control *control, const struct publisher *publisher,
                       const struct monitor_sample *sample, int64_t keep_days, struct error *err)
{
    (void)control, (void)keep_days;
    promises_check_latency(sample);
    return begin_claimed(publisher, SQL_WRITE_LAZY, err);
}

STAND_IN(time_postings_post);
bool sim_time_postings_post(struct control *control, const struct group_state *view,
                            const char *queue, const struct time_to_lsn_question *question,
                            const struct gate_time_bound *time_bound, struct error *err)
{
    (void)control;
    if (!control_write_begin(SQL_WRITE_LAZY, err)) {
        return false;
    }
    stored.postings[control_index(queue)][question->topic] =
        (struct posting){view->generation, question->after, question->until_us, *time_bound};
    return control_write_end(true, true, err);
}

STAND_IN(time_postings_read);
bool sim_time_postings_read(struct control *control, const struct group_state *view,
                            const struct time_to_lsn_question *question,
                            struct gate_time_bound *time_bounds, struct error *err)
{
    (void)control;
    for (size_t i = 0; i < view->queue_count; i++) {
        const struct posting *posted = &stored.postings[i][question->topic];
        bool answers = posted->generation == view->generation && posted->after == question->after &&
                       posted->until_us == question->until_us;
        time_bounds[i] =
            answers ? posted->time_bound : (struct gate_time_bound){.through = question->after};
    }
    return control_call(err);
}

/* Exceptions bear on no promise, so they are not kept. */

STAND_IN(exception_buffer_new);
struct exception_buffer *sim_exception_buffer_new(const struct agent_context *context)
{
    (void)context;
    return NULL;
}

STAND_IN(exception_buffer_add);
bool sim_exception_buffer_add(struct exception_buffer *exceptions, struct exception exception,
                              const struct change *change, struct error *err)
{
    (void)exceptions, (void)exception, (void)change, (void)err;
    return true;
}

STAND_IN(exception_buffer_flush);
bool sim_exception_buffer_flush(struct exception_buffer *exceptions, struct error *err)
{
    (void)exceptions, (void)err;
    return true;
}

STAND_IN(exception_buffer_discard);
void sim_exception_buffer_discard(struct exception_buffer *exceptions)
{
    (void)exceptions;
}
