/* Takes jobs back from the agents, and decides what each outcome means. */
#include "applier/dispatcher_state.h"

#include "applier/agent/conflict.h"
#include "base/backoff.h"
#include "base/lsn_text.h"
#include "coordinator/rules/applied.h"

#include <poll.h>
#include <stdlib.h>

/* At the end, how long jobs may go without one finishing before they are cancelled. */
#define CANCEL_AFTER_MS 200
#define RECEIVER_LONGEST_PAUSE_US (30 * US_PER_SECOND)

static void note_success(struct dispatcher *dispatcher)
{
    dispatcher->failures = 0;
    dispatcher->was_fenced = false;
    dispatcher->state.fruitless_us = 0;
    if (!scheduler_is_retrying(dispatcher->scheduler)) {
        dispatcher->state.trouble.kind = ERROR_NONE;
        dispatcher->state.locked_since_us = 0;
    }
}

/* Each try sends a receiver a whole batch, so its pause goes on growing, to a quarter of the
 * outage. */
static int64_t next_pause_us(struct dispatcher *dispatcher, int64_t now_us)
{
    int64_t pause_us = backoff_us(dispatcher->failures++);
    return target_traits(&dispatcher->context->target).is_receiver
               ? backoff_next((now_us - dispatcher->trouble_since_us) / 8, pause_us,
                              RECEIVER_LONGEST_PAUSE_US)
               : pause_us;
}

/* A deadlock is ERROR_HELD too, but ends before the time is up. */
static void note_lock_wait(struct dispatch_state *state, const struct job *job)
{
    if (!job->connected || job->error.kind != ERROR_HELD) {
        state->locked_since_us = 0;
    } else if (state->locked_since_us == 0 && clock_monotonic_us() - job->attempt_us >=
                                                  job->settings.lock_timeout_ms * US_PER_MS) {
        state->locked_since_us = job->attempt_us;
    }
}

static void note_failure(struct dispatcher *dispatcher, const struct job *job, size_t queue,
                         lsn_t lsn)
{
    struct dispatch_state *state = &dispatcher->state;
    if (conflict_is_final(&job->error)) {
        /* The operator may fix it by changing the target's tables, or the target itself. */
        state->claimed = false;
        state->trouble.kind = ERROR_NONE;
        state->locked_since_us = 0;
        state->stop = job->error;
        state->stop_queue = queue;
        state->stop_lsn = lsn;
        return;
    }
    if (job->connected && job->error.kind != ERROR_HELD) {
        state->claimed = false;
    }
    /* A hold fences the queue to be sure of its progress, which is no trouble if it is only once.
     */
    if (job->error.kind == ERROR_FENCED && !dispatcher->was_fenced) {
        dispatcher->was_fenced = true;
        return;
    }
    /* One agent that cannot connect is no trouble while others are at work. */
    if (dispatcher->cancelled || (!job->connected && pool_is_working(dispatcher->pool))) {
        return;
    }
    int64_t now_us = clock_monotonic_us();
    if (dispatcher->failures == 0) {
        dispatcher->trouble_since_us = job->attempt_us;
    }
    note_lock_wait(state, job);
    state->trouble = job->error;
    /* A pause that the receiver asks for counts at once, so a run with a time limit ends early. */
    int64_t asked_us = now_us + job->delivery.pause_us;
    dispatcher->asked_us = asked_us > dispatcher->asked_us ? asked_us : dispatcher->asked_us;
    state->fruitless_us = dispatcher->asked_us - dispatcher->trouble_since_us + 1;
    int64_t retry_us = now_us + next_pause_us(dispatcher, now_us);
    dispatcher->retry_us = retry_us > dispatcher->asked_us ? retry_us : dispatcher->asked_us;
}

static bool check_not_lost(const struct agent_context *context, const struct agent_queue *queue,
                           const struct progress *progress, struct error *err)
{
    const struct queue_state joined = {.start_lsn = queue->start_lsn};
    if (!applied_is_lost(&joined, progress, queue->deleted_lsn)) {
        return true;
    }
    error_record(err, ERROR_INCONSISTENT,
                 "the target is applied through LSN %s but the queue has deleted through LSN "
                 "%s, so the target has been restored from a backup or replaced",
                 lsn_text(progress->watermark).text, lsn_text(queue->deleted_lsn).text);
    return error_hint(err,
                      "put back the target that had those transactions, or mend this one from the "
                      "source with: lockstep verify %s --repair",
                      context->publisher.group);
}

static void finish_claim(struct dispatcher *dispatcher, struct job *job)
{
    struct dispatch_state *state = &dispatcher->state;
    const struct agent_context *context = dispatcher->context;
    size_t blamed = context->own_queue;
    for (size_t i = 0; job->ok && i < context->queue_count; i++) {
        job->ok = check_not_lost(context, &context->queues[i], &job->progress[i], &job->error);
        blamed = i;
    }
    if (!job->ok) {
        note_failure(dispatcher, job, blamed, LSN_NONE);
    } else if (!scheduler_sync(dispatcher->scheduler, job->progress, clock_monotonic_us())) {
        state->went_back = true;
    } else {
        analyser_forget(dispatcher->analyser);
        overlap_forget(dispatcher->overlap);
        dispatcher->doubtful_lsn = LSN_NONE;
        state->claimed = !dispatcher->claim_is_stale;
        /* With work waiting, the trouble is over only once some of it commits. */
        if (scheduler_is_empty(dispatcher->scheduler)) {
            note_success(dispatcher);
        }
    }
}

static void finish_description(struct dispatcher *dispatcher, const struct job *job)
{
    dispatcher->describing = false;
    if (job->ok) {
        analyser_learn(dispatcher->analyser, job->table, &job->ordering);
    } else {
        note_failure(dispatcher, job, dispatcher->context->own_queue, LSN_NONE);
    }
}

static enum batch_outcome outcome_of(const struct job *job)
{
    if (job->ok) {
        return BATCH_COMMITTED;
    }
    if (job->needs_order) {
        return BATCH_REDO_IN_ORDER;
    }
    return job->connected && job->error.kind == ERROR_HELD ? BATCH_BLOCKED : BATCH_RETURNED;
}

static void count_committed(struct dispatcher *dispatcher, const struct job *job, int64_t now_us)
{
    struct dispatch_state *state = &dispatcher->state;
    int64_t commit_wall_us = clock_wall_us() - (now_us - job->commit_us);
    latency_commit(dispatcher->latencies, &job->batch, job->committed, job->attempt_us,
                   job->commit_us, commit_wall_us);
    for (size_t i = 0; i < job->committed; i++) {
        const struct batch_item *item = &job->batch.items[i];
        if (item->work.barrier == BARRIER_MARKER) {
            continue;
        }
        if (item->work.queue != dispatcher->context->own_queue) {
            state->sibling_transactions += !item->skip;
        } else if (!item->skip) {
            state->transactions++;
            state->rows += item->work.change_count;
        }
    }
}

static void finish_batch(struct dispatcher *dispatcher, const struct job *job)
{
    const struct batch *batch = &job->batch;
    int64_t now_us = clock_monotonic_us();
    count_committed(dispatcher, job, now_us);
    scheduler_finish(dispatcher->scheduler, batch, job->committed, outcome_of(job),
                     job->ok ? job->commit_us : now_us);
    if (job->ok || job->committed > 0) {
        note_success(dispatcher);
    }
    /* The next claim forgets all that was known of the target's tables. */
    if (batch_is_barrier(batch) && job->committed > 0) {
        dispatcher_give_up_claim(dispatcher);
    }
    if (job->ok || job->error.kind == ERROR_NONE) {
        return;
    }
    if (job->connected && job->error.kind == ERROR_UNAVAILABLE) {
        dispatcher->doubtful_lsn = lsn_max(dispatcher->doubtful_lsn, batch_highest_lsn(batch));
    }
    if (job->connected && batch->count > 0) {
        const struct work *culprit = &batch->items[job->culprit].work;
        note_failure(dispatcher, job, culprit->queue, culprit->lsn);
    } else {
        note_failure(dispatcher, job, dispatcher->context->own_queue, LSN_NONE);
    }
}

static void free_job(const struct dispatcher *dispatcher, struct job *job)
{
    batch_free(&job->batch);
    for (size_t i = 0; i < dispatcher->context->queue_count; i++) {
        progress_free(&job->progress[i]);
    }
    free(job->progress);
}

/* A promoted standby may have none of its own, and must not release the frames that it lacks. */
static void take_standbys(struct dispatcher *dispatcher, const struct job *job)
{
    if (job->ok && job->reads_standbys && !dispatcher->state.went_back) {
        retention_note(&dispatcher->state.retention,
                       dispatcher_lowest_applied(dispatcher, job->progress), &job->standbys,
                       clock_monotonic_us());
    }
}

void dispatcher_collect(struct dispatcher *dispatcher)
{
    for (struct job *job; (job = pool_collect(dispatcher->pool)) != NULL;) {
        if (job->batch.overlaps) {
            overlap_finish(dispatcher->overlap, job);
        }
        if (job->kind == JOB_CLAIM) {
            finish_claim(dispatcher, job);
        } else if (job->kind == JOB_DESCRIBE) {
            finish_description(dispatcher, job);
        } else if (job->kind != JOB_STANDBYS) {
            finish_batch(dispatcher, job);
        } else if (!job->ok) {
            note_failure(dispatcher, job, dispatcher->context->own_queue, LSN_NONE);
        }
        take_standbys(dispatcher, job);
        free_job(dispatcher, job);
    }
    overlap_resume(dispatcher->overlap, clock_monotonic_us());
    dispatcher_update_state(dispatcher);
}

void dispatcher_wind_down(struct dispatcher *dispatcher)
{
    struct pollfd done = {.fd = pool_fd(dispatcher->pool), .events = POLLIN};
    while (pool_job_count(dispatcher->pool) > 0) {
        if (poll(&done, 1, CANCEL_AFTER_MS) == 0) {
            dispatcher->cancelled = true;
            pool_cancel(dispatcher->pool);
        }
        dispatcher_collect(dispatcher);
    }
}
