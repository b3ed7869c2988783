/* Chooses each job for the agents, and starts it. */
#include "applier/dispatcher_state.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>

struct dispatcher *dispatcher_new(struct agent_context *context, struct scheduler *scheduler,
                                  struct latency *const *latencies, struct error *err)
{
    struct pool *pool = pool_new(context, err);
    if (pool == NULL) {
        return NULL;
    }
    struct dispatcher *dispatcher = mem_alloc(sizeof *dispatcher);
    *dispatcher = (struct dispatcher){
        .context = context,
        .scheduler = scheduler,
        .latencies = latencies,
        .pool = pool,
        .analyser = analyser_new(),
    };
    dispatcher->overlap = overlap_new(pool, dispatcher->analyser);
    return dispatcher;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    if (dispatcher != NULL) {
        dispatcher_wind_down(dispatcher);
        overlap_free(dispatcher->overlap);
        pool_free(dispatcher->pool);
        analyser_free(dispatcher->analyser);
        free(dispatcher);
    }
}

int dispatcher_fd(const struct dispatcher *dispatcher)
{
    return pool_fd(dispatcher->pool);
}

void dispatcher_update_state(struct dispatcher *dispatcher)
{
    struct dispatch_state *state = &dispatcher->state;
    lsn_t in_flight = pool_highest_lsn(dispatcher->pool);
    state->busy = pool_job_count(dispatcher->pool) > 0;
    state->applying = in_flight != LSN_NONE;
    state->dispatched_lsn = lsn_max(in_flight, dispatcher->doubtful_lsn);
}

/* What the target is known to have, for a job to check a new connection against. */
static struct progress *copy_progress(const struct dispatcher *dispatcher)
{
    struct progress *copy = mem_zeroed(dispatcher->context->queue_count, sizeof *copy);
    for (size_t i = 0; i < dispatcher->context->queue_count; i++) {
        progress_merge(&copy[i], scheduler_progress(dispatcher->scheduler, i));
    }
    return copy;
}

lsn_t dispatcher_lowest_applied(const struct dispatcher *dispatcher, const struct progress *copy)
{
    lsn_t lowest = LSN_MAX;
    for (size_t i = 0; i < dispatcher->context->queue_count; i++) {
        const struct progress *progress =
            copy != NULL ? &copy[i] : scheduler_progress(dispatcher->scheduler, i);
        lowest =
            lsn_min(lowest, lsn_max(progress->watermark, dispatcher->context->queues[i].start_lsn));
    }
    return lowest;
}

/* Places what it can. Returns a table that must be described before it can go on, or NULL. */
static const struct table *place(struct dispatcher *dispatcher, const struct settings *settings,
                                 const struct schedule_rules *rules)
{
    const struct work *work = NULL;
    while ((work = scheduler_unplaced(dispatcher->scheduler, rules)) != NULL) {
        struct write_set writes;
        const struct table *unknown =
            rules->in_order ? NULL : analyser_run(dispatcher->analyser, work, settings, &writes);
        if (unknown != NULL) {
            return unknown;
        }
        scheduler_place(dispatcher->scheduler, rules->in_order ? NULL : &writes);
    }
    return NULL;
}

static bool is_due(const struct dispatcher *dispatcher, int64_t now_us, int64_t *wake_us)
{
    if (now_us < dispatcher->retry_us) {
        clock_wake_by(wake_us, dispatcher->retry_us);
    }
    return now_us >= dispatcher->retry_us;
}

/* Decides on one more job, for which the pool has room. */
static bool next_job(struct dispatcher *dispatcher, const struct schedule_rules *rules,
                     struct job *job, int64_t *wake_us)
{
    int64_t now_us = job->attempt_us;
    if (!dispatcher->state.claimed) {
        if (pool_job_count(dispatcher->pool) > 0 || !is_due(dispatcher, now_us, wake_us)) {
            return false;
        }
        job->kind = JOB_CLAIM;
        dispatcher->claim_is_stale = false;
        return true;
    }
    /* Finding only blocked transactions makes room to place more, and no event will say so. */
    do {
        job->table = place(dispatcher, &job->settings, rules);
        if (job->table == NULL) {
            job->table = overlap_unknown_table(dispatcher->overlap);
        }
        if (job->table != NULL && !dispatcher->describing && is_due(dispatcher, now_us, wake_us)) {
            job->kind = JOB_DESCRIBE;
            dispatcher->describing = true;
            return true;
        }
        /* A round that is planned a moment later can overlap. */
        if ((rules->overlaps && dispatcher->describing) ||
            overlap_is_crowded(dispatcher->overlap)) {
            return false;
        }
        if (scheduler_take(dispatcher->scheduler, rules, now_us, &job->batch, wake_us)) {
            job->kind = JOB_APPLY;
            return true;
        }
    } while (job->table == NULL && scheduler_unplaced(dispatcher->scheduler, rules) != NULL);
    return false;
}

/* Frames that are kept for a standby must be released also when there is nothing to apply. */
static bool next_look(const struct dispatcher *dispatcher, struct job *job)
{
    const struct retention *retention = &dispatcher->state.retention;
    job->kind = JOB_STANDBYS;
    job->table = NULL;
    return dispatcher->state.claimed && pool_job_count(dispatcher->pool) == 0 &&
           job->attempt_us >= retention->due_us && retention->keep_from_lsn != LSN_NONE &&
           retention->keep_from_lsn <= dispatcher_lowest_applied(dispatcher, NULL);
}

static void set_policies(struct batch *batch, const struct queue_state *const *rows)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct batch_item *item = &batch->items[i];
        item->skip = group_state_skips(rows[item->work.queue], item->work.lsn);
        item->conflict = rows[item->work.queue]->settings.conflict;
    }
}

void dispatcher_dispatch(struct dispatcher *dispatcher, const struct settings *settings,
                         const struct queue_state *const *rows, const struct schedule_rules *rules,
                         int64_t now_us, int64_t *wake_us)
{
    struct dispatch_state *state = &dispatcher->state;
    if (state->stop.kind != ERROR_NONE || state->went_back) {
        return;
    }
    while (pool_has_room(dispatcher->pool, now_us, wake_us)) {
        struct job job = {.settings = *settings, .attempt_us = now_us};
        if (!next_job(dispatcher, rules, &job, wake_us) && !next_look(dispatcher, &job)) {
            break;
        }
        job.reads_standbys = job.kind == JOB_CLAIM || now_us >= state->retention.due_us;
        set_policies(&job.batch, rows);
        job.progress = copy_progress(dispatcher);
        if (job.batch.overlaps) {
            overlap_start(dispatcher->overlap, &job, now_us);
        } else {
            pool_start(dispatcher->pool, &job, now_us);
        }
    }
    /* While the agents work, and so that what follows a batch is seen to wait for it. */
    if (state->claimed) {
        place(dispatcher, settings, rules);
    }
    dispatcher_update_state(dispatcher);
}

void dispatcher_configure(struct dispatcher *dispatcher, const struct settings *settings,
                          size_t agents)
{
    pool_configure(dispatcher->pool, settings, agents);
}

const struct dispatch_state *dispatcher_state(const struct dispatcher *dispatcher)
{
    return &dispatcher->state;
}

void dispatcher_clear_stop(struct dispatcher *dispatcher)
{
    dispatcher->state.stop.kind = ERROR_NONE;
}

void dispatcher_give_up_claim(struct dispatcher *dispatcher)
{
    dispatcher->state.claimed = false;
    dispatcher->claim_is_stale = true;
}
