#include "applier/reporter.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct wait {
    char *queue;
    int64_t wait_us;
};

struct reporter {
    struct control *control;
    const struct publisher *publisher;
    struct latency *latency;
    enum monitor_rows rows;
    struct error error;

    struct queue_position published;
    bool is_fresh;         /* False makes the next position be written, whatever it says. */
    char *trouble_message; /* As shown; NULL if none is. */

    int64_t interval_start_us;
    int64_t trans_delayed;
    int64_t frames_swept;
    struct wait *waits;
    size_t wait_count;
    size_t wait_capacity;
    struct wait *waiting; /* The one that is going on, since `gate_us`; or NULL. */
    int64_t gate_us;
};

struct reporter *reporter_new(struct control *control, const struct publisher *publisher,
                              struct latency *latency, enum monitor_rows rows)
{
    struct reporter *reporter = mem_zeroed(1, sizeof *reporter);
    reporter->control = control;
    reporter->publisher = publisher;
    reporter->latency = latency;
    reporter->rows = rows;
    reporter->interval_start_us = clock_monotonic_us();
    return reporter;
}

void reporter_free(struct reporter *reporter)
{
    if (reporter == NULL) {
        return;
    }
    for (size_t i = 0; i < reporter->wait_count; i++) {
        free(reporter->waits[i].queue);
    }
    free(reporter->waits);
    free(reporter->trouble_message);
    free(reporter);
}

void reporter_failed(struct reporter *reporter, const struct error *err)
{
    if (reporter->error.kind == ERROR_NONE && err->kind != ERROR_FENCED) {
        log_warning(
            "queue %s cannot use the control store, so it cannot apply past its current limit: %s",
            reporter->publisher->queue, err->message);
    }
    reporter->error = *err;
    reporter->is_fresh = false;
}

static bool note(struct reporter *reporter, bool ok, const struct error *err)
{
    if (ok) {
        if (reporter->error.kind != ERROR_NONE) {
            log_info("queue %s can use the control store again", reporter->publisher->queue);
        }
        reporter->error.kind = ERROR_NONE;
    } else {
        reporter_failed(reporter, err);
    }
    return ok;
}

const struct error *reporter_error(const struct reporter *reporter)
{
    return &reporter->error;
}

/* A rising `dispatched_lsn` alone is no news: it counts only beside a new generation. */
bool reporter_has_progress(const struct queue_position *old, const struct queue_position *now)
{
    return now->applied_lsn != old->applied_lsn || now->keep_from_lsn != old->keep_from_lsn ||
           now->pending_time_us != old->pending_time_us ||
           now->dispatched_lsn < old->dispatched_lsn;
}

void reporter_position(struct reporter *reporter, const struct queue_position *position)
{
    const struct queue_position *old = &reporter->published;
    if (reporter->is_fresh && old->max_cmt_lsn == position->max_cmt_lsn &&
        old->generation == position->generation && !reporter_has_progress(old, position)) {
        return;
    }
    struct error err;
    if (note(reporter, publish_position(reporter->control, reporter->publisher, position, &err),
             &err)) {
        CRASH_POINT("apply.published");
        reporter->published = *position;
        reporter->is_fresh = true;
    }
}

bool reporter_round(struct reporter *reporter, const struct round_position *position)
{
    struct error err;
    return note(reporter, publish_round(reporter->control, reporter->publisher, position, &err),
                &err) &&
           CRASH_POINT("apply.published_round");
}

void reporter_compare(struct reporter *reporter, const struct queue_state *row)
{
    const struct queue_position *old = &reporter->published;
    if (row->max_cmt_lsn != old->max_cmt_lsn ||
        (!old->is_follower && row->applied_lsn != old->applied_lsn) ||
        row->applier_generation != old->generation) {
        reporter->is_fresh = false;
    }
}

void reporter_trouble(struct reporter *reporter, const struct error *trouble)
{
    const struct error *cause = trouble->kind != ERROR_NONE ? trouble : NULL;
    const char *message = cause != NULL ? cause->message : NULL;
    struct error err;
    if (text_equal(message, reporter->trouble_message) ||
        !note(reporter, publish_trouble(reporter->control, reporter->publisher, cause, &err),
              &err)) {
        return;
    }
    if (cause != NULL) {
        log_warning("queue %s is retrying: %s", reporter->publisher->queue, message);
    } else {
        log_info("queue %s is no longer retrying", reporter->publisher->queue);
    }
    free(reporter->trouble_message);
    reporter->trouble_message = mem_strdup(message);
}

void reporter_barrier(struct reporter *reporter, const struct queue_state *row, lsn_t lsn,
                      const char *statement)
{
    struct error err;
    if (row->barrier_lsn != lsn || !text_equal(row->barrier_statement, statement)) {
        note(reporter,
             publish_barrier(reporter->control, reporter->publisher, lsn, statement, &err), &err);
    }
}

bool reporter_stop(struct reporter *reporter, lsn_t lsn, const struct error *cause)
{
    struct error err;
    return note(reporter, publish_stop(reporter->control, reporter->publisher, lsn, cause, &err),
                &err);
}

static struct wait *wait_for(struct reporter *reporter, const char *queue)
{
    for (size_t i = 0; i < reporter->wait_count; i++) {
        if (strcmp(reporter->waits[i].queue, queue) == 0) {
            return &reporter->waits[i];
        }
    }
    reporter->waits = mem_grow(reporter->waits, &reporter->wait_capacity, reporter->wait_count + 1,
                               sizeof *reporter->waits);
    struct wait *wait = &reporter->waits[reporter->wait_count++];
    *wait = (struct wait){.queue = mem_strdup(queue)};
    return wait;
}

static void charge_wait(struct reporter *reporter, int64_t now_us)
{
    if (reporter->waiting != NULL) {
        reporter->waiting->wait_us += now_us - reporter->gate_us;
    }
    reporter->gate_us = now_us;
}

void reporter_gate(struct reporter *reporter, int64_t trans_delayed, int64_t frames_swept,
                   const char *waiting_for, int64_t now_us)
{
    reporter->trans_delayed += trans_delayed;
    reporter->frames_swept += frames_swept;
    charge_wait(reporter, now_us);
    reporter->waiting = waiting_for != NULL ? wait_for(reporter, waiting_for) : NULL;
}

/* Moves the interval's waits into `waits`, and names the longest in the sample. */
static void sample_waits(struct reporter *reporter, struct monitor_wait *waits,
                         struct monitor_sample *sample)
{
    int64_t longest_us = -1;
    sample->waits = waits;
    for (size_t i = 0; i < reporter->wait_count; i++) {
        struct wait *wait = &reporter->waits[i];
        if (wait->wait_us == 0 && wait != reporter->waiting) {
            continue;
        }
        waits[sample->wait_count++] =
            (struct monitor_wait){wait->queue, (double)wait->wait_us / (double)US_PER_MS};
        if (wait->wait_us > longest_us) {
            longest_us = wait->wait_us;
            sample->waiting_for = wait->queue;
        }
        wait->wait_us = 0;
    }
}

int64_t reporter_monitor(struct reporter *reporter, const struct group_state *group,
                         const struct queue_state *queue, bool final, int64_t now_us)
{
    int64_t interval_us = queue->settings.monitor_interval_ms * US_PER_MS;
    if (!final && now_us < reporter->interval_start_us + interval_us) {
        return reporter->interval_start_us + interval_us;
    }
    const struct queue_state *behind = gate_most_behind(group);
    lsn_t safe_lsn = behind != NULL ? behind->max_cmt_lsn : LSN_NONE;
    struct monitor_sample sample = {
        .rows = reporter->rows,
        .interval_ms = (now_us - reporter->interval_start_us) / US_PER_MS,
        .frames_swept = reporter->frames_swept,
        .max_cmt_lsn = reporter->published.max_cmt_lsn,
        .safe_lsn = safe_lsn,
        .trans_delayed = reporter->trans_delayed,
        .is_most_behind = queue->settings.sync && queue->max_cmt_lsn == safe_lsn,
    };
    struct monitor_wait *waits = mem_zeroed(reporter->wait_count + 1, sizeof *waits);
    charge_wait(reporter, now_us);
    sample_waits(reporter, waits, &sample);
    latency_sample(reporter->latency, &sample);

    struct error err;
    note(reporter,
         monitor_write(reporter->control, reporter->publisher, &sample,
                       queue->settings.monitor_days, &err),
         &err);
    free(waits);
    reporter->interval_start_us = now_us;
    reporter->trans_delayed = 0;
    reporter->frames_swept = 0;
    reporter->is_fresh = false; /* So update_time shows an idle applier to be alive. */
    return now_us + interval_us;
}
