#include "applier/dispatcher.h"

#include "applier/agent.h"
#include "applier/conflict.h"
#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define BACKOFF_FIRST_US (10 * US_PER_MS)
#define BACKOFF_MAX_US US_PER_SECOND

struct dispatcher {
    struct scheduler *scheduler;
    struct latency *latency;
    lsn_t start_lsn;
    lsn_t deleted_lsn;

    int done_fd;
    struct agent *agent;
    struct job job;

    struct dispatch_state state;
    int64_t epoch;
    int64_t claim_due_us;
    int64_t backoff_us;
    bool claim_is_stale; /* The claim that is being made was given up meanwhile. */
};

struct dispatcher *dispatcher_new(struct agent_context *context, struct scheduler *scheduler,
                                  struct latency *latency, lsn_t start_lsn, lsn_t deleted_lsn,
                                  struct error *err)
{
    struct dispatcher *dispatcher = mem_zeroed(1, sizeof *dispatcher);
    dispatcher->scheduler = scheduler;
    dispatcher->latency = latency;
    dispatcher->start_lsn = start_lsn;
    dispatcher->deleted_lsn = deleted_lsn;
    dispatcher->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (dispatcher->done_fd < 0) {
        error_record_errno(err, "cannot make an event descriptor");
    } else {
        dispatcher->agent = agent_new(context, dispatcher->done_fd, err);
    }
    if (dispatcher->agent == NULL) {
        dispatcher_free(dispatcher);
        return NULL;
    }
    return dispatcher;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    if (dispatcher == NULL) {
        return;
    }
    if (dispatcher->agent != NULL) {
        dispatcher_collect(dispatcher, true);
        agent_free(dispatcher->agent);
    }
    if (dispatcher->done_fd >= 0) {
        close(dispatcher->done_fd);
    }
    free(dispatcher);
}

int dispatcher_fd(const struct dispatcher *dispatcher)
{
    return dispatcher->done_fd;
}

static void note_success(struct dispatcher *dispatcher)
{
    dispatcher->state.trouble.kind = ERROR_NONE;
    dispatcher->backoff_us = 0;
}

/* Returns when to try again. */
static int64_t note_failure(struct dispatcher *dispatcher, const struct error *cause, lsn_t lsn)
{
    struct dispatch_state *state = &dispatcher->state;
    int64_t now_us = clock_monotonic_us();
    /* The agent has dropped its connection, and what it connects to next may be another copy. */
    if (cause->kind != ERROR_HELD) {
        state->claimed = false;
    }
    if (conflict_is_final(cause)) {
        note_success(dispatcher);
        state->stop = *cause;
        state->stop_lsn = lsn;
        return now_us;
    }
    if (state->trouble.kind == ERROR_NONE) {
        state->trouble_since_us = now_us;
    }
    state->trouble = *cause;
    int64_t doubled_us = dispatcher->backoff_us > 0 ? 2 * dispatcher->backoff_us : BACKOFF_FIRST_US;
    dispatcher->backoff_us = doubled_us < BACKOFF_MAX_US ? doubled_us : BACKOFF_MAX_US;
    dispatcher->claim_due_us = now_us + dispatcher->backoff_us;
    return dispatcher->claim_due_us;
}

static void finish_claim(struct dispatcher *dispatcher, struct job *job)
{
    struct dispatch_state *state = &dispatcher->state;
    lsn_t watermark = job->progress.watermark;
    if (job->ok && lsn_max(watermark, dispatcher->start_lsn) < dispatcher->deleted_lsn) {
        job->ok = error_set(&job->error, ERROR_INCONSISTENT,
                            "the target is applied through LSN %" PRI_LSN
                            " but the queue has deleted through LSN %" PRI_LSN
                            ", so the target has been restored from a backup or replaced",
                            watermark, dispatcher->deleted_lsn);
        error_record_hint(&job->error, "put back the target that had those transactions, or copy "
                                       "the source again");
    }
    if (!job->ok) {
        note_failure(dispatcher, &job->error, LSN_NONE);
    } else if (!scheduler_sync(dispatcher->scheduler, &job->progress)) {
        state->went_back = true;
    } else {
        dispatcher->epoch = job->epoch;
        state->claimed = !dispatcher->claim_is_stale;
        state->dispatched_lsn = progress_top(&job->progress);
        /* With work waiting, the trouble is over only once some of it commits. */
        if (scheduler_oldest(dispatcher->scheduler) == NULL) {
            state->trouble.kind = ERROR_NONE;
        }
    }
}

static void finish_batch(struct dispatcher *dispatcher, const struct job *job)
{
    struct dispatch_state *state = &dispatcher->state;
    const struct batch *batch = &job->batch;
    int64_t retry_us = 0;
    if (job->ok || job->error.kind == ERROR_NONE) {
        note_success(dispatcher);
    } else {
        lsn_t lsn = batch->count > 0 ? batch->items[job->committed].work.lsn : LSN_NONE;
        retry_us = note_failure(dispatcher, &job->error, lsn);
    }
    int64_t commit_wall_us = clock_wall_us() - (clock_monotonic_us() - job->commit_us);
    latency_commit(dispatcher->latency, batch, job->committed, job->attempt_us, job->commit_us,
                   commit_wall_us);
    for (size_t i = 0; i < job->committed; i++) {
        if (!batch->items[i].skip) {
            state->transactions++;
            state->rows += batch->items[i].work.change_count;
        }
    }
    scheduler_finish(dispatcher->scheduler, batch, job->ok, job->committed, retry_us);
    if (job->ok || job->error.kind != ERROR_UNAVAILABLE) {
        state->dispatched_lsn = progress_top(scheduler_progress(dispatcher->scheduler));
    }
}

void dispatcher_collect(struct dispatcher *dispatcher, bool wait)
{
    eventfd_t ignored = 0;
    eventfd_read(dispatcher->done_fd, &ignored);
    struct job *job = agent_collect(dispatcher->agent, wait);
    if (job == NULL) {
        return;
    }
    if (job->kind == JOB_CLAIM) {
        finish_claim(dispatcher, job);
    } else {
        finish_batch(dispatcher, job);
    }
    batch_free(&job->batch);
    progress_free(&job->progress);
    dispatcher->state.busy = false;
}

void dispatcher_dispatch(struct dispatcher *dispatcher, const struct settings *settings,
                         const struct schedule_rules *rules, int64_t now_us, int64_t *wake_us)
{
    struct dispatch_state *state = &dispatcher->state;
    if (state->busy || state->stop.kind != ERROR_NONE || state->went_back) {
        return;
    }
    struct batch batch = {0};
    if (state->claimed) {
        if (!scheduler_take(dispatcher->scheduler, rules, now_us, &batch, wake_us)) {
            return;
        }
        state->dispatched_lsn = lsn_max(state->dispatched_lsn, batch_highest_lsn(&batch));
    } else if (now_us < dispatcher->claim_due_us) {
        *wake_us = dispatcher->claim_due_us < *wake_us ? dispatcher->claim_due_us : *wake_us;
        return;
    }
    dispatcher->job = (struct job){
        .kind = state->claimed ? JOB_APPLY : JOB_CLAIM,
        .settings = *settings,
        .batch = batch,
        .epoch = dispatcher->epoch,
        .attempt_us = now_us,
    };
    state->busy = true;
    dispatcher->claim_is_stale = false;
    agent_start(dispatcher->agent, &dispatcher->job);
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
