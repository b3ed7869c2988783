/* The obstacles that lie in a queue or its group. Those of the flow are in obstacle_flow.c. */
#include "coordinator/rules/obstacle.h"

#include "base/clock.h"
#include "base/lsn_text.h"
#include "base/timestamp.h"

#include <stdarg.h>
#include <stdio.h>

/* What comes before and after the name of the queue or group. */
static const char *const hints[OBSTACLE_APPLYING + 1][2] = {
    [OBSTACLE_FAILED_OVER] = {"transactions above that LSN are stranded, and group ",
                              " will not apply them"},
    [OBSTACLE_FAILOVER_UNFINISHED] = {"if it was interrupted, run it again: lockstep failover ",
                                      ""},
    [OBSTACLE_DIVERGED] = {"run: lockstep verify ", " --repair"},
    [OBSTACLE_STOPPED] = {"fix that, then run: lockstep modify ", " resume"},
    [OBSTACLE_PAUSED] = {"run: lockstep modify ", " resume"},
    [OBSTACLE_LOADING] = {"if no load is under way, run: lockstep load ", ""},
    [OBSTACLE_APPLYUPTO] = {"run: lockstep modify ", " applyupto=none"},
    [OBSTACLE_NO_APPLIER] = {"start one with: lockstep run ", ""},
    [OBSTACLE_NO_PRODUCER] = {"bring its feed up to that LSN; see: lockstep status ", ""},
    [OBSTACLE_RESTARTING] = {"see the log of lockstep run ", ""},
    [OBSTACLE_HOLD] = {"wait for that command to end; see: lockstep status ", ""},
};

bool obstacle_set(struct obstacle *obstacle, enum obstacle_cause cause, const char *name,
                  const char *format, ...)
{
    char text[2 * sizeof obstacle->why.message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    *obstacle = (struct obstacle){.cause = cause};
    error_record(&obstacle->why, cause < OBSTACLE_RESTARTING ? ERROR_INCONSISTENT : ERROR_TIMEOUT,
                 "%s", text);
    if (hints[cause][0] != NULL) {
        error_record_hint(&obstacle->why, "%s%s%s", hints[cause][0], name, hints[cause][1]);
    } else {
        error_record_hint(&obstacle->why, "see: lockstep status %s", name);
    }
    return true;
}

static const char *last_error(const struct queue_state *queue)
{
    return queue->last_error != NULL ? queue->last_error : "no cause is recorded";
}

static bool is_closing(const struct group_state *group, struct obstacle *obstacle)
{
    return group->phase == GROUP_CLOSING &&
           obstacle_set(obstacle, OBSTACLE_FAILOVER_UNFINISHED, group->name,
                        "a failover has begun and has not chosen its LSN yet");
}

static bool is_mending(const struct group_state *group, struct obstacle *obstacle)
{
    if (group->mending) {
        obstacle_set(obstacle, OBSTACLE_LOADING, group->name, "a gap is being mended");
        error_record_hint(&obstacle->why,
                          "if that was interrupted, run: lockstep verify %s --repair", group->name);
    }
    return group->mending;
}

static bool is_limited(const struct group_state *group, lsn_t lsn, struct obstacle *obstacle)
{
    if (group->applyupto_lsn >= lsn) {
        return false;
    }
    struct lsn_text limit = lsn_text(group->applyupto_lsn);
    if (group->applyupto_time_us == 0) {
        return obstacle_set(obstacle, OBSTACLE_APPLYUPTO, group->name,
                            "the group is held by applyupto=%s", limit.text);
    }
    return obstacle_set(obstacle, OBSTACLE_APPLYUPTO, group->name,
                        "the group is held by applyupto=%s, at LSN %s",
                        timestamp_iso(group->applyupto_time_us).text, limit.text);
}

bool obstacle_find_halt(const struct group_state *group, const struct queue_state *queue,
                        bool applier_running, lsn_t lsn, struct obstacle *obstacle)
{
    if (group->phase == GROUP_FAILED_OVER) {
        return obstacle_set(
            obstacle,
            lsn > group->failover_lsn ? OBSTACLE_FAILED_OVER : OBSTACLE_FAILOVER_UNFINISHED,
            group->name, "the group failed over at LSN %s", lsn_text(group->failover_lsn).text);
    }
    if (is_closing(group, obstacle) || is_mending(group, obstacle)) {
        return true;
    }
    if (queue->stopped) {
        return obstacle_set(obstacle, OBSTACLE_STOPPED, queue->name, "it is stopped: %s",
                            last_error(queue));
    }
    if (queue->paused) {
        return obstacle_set(obstacle, OBSTACLE_PAUSED, queue->name, "it is paused");
    }
    if (queue->loading) {
        return obstacle_set(obstacle, OBSTACLE_LOADING, group->name,
                            "it waits for its tables to be loaded");
    }
    return is_limited(group, lsn, obstacle) ||
           (!applier_running &&
            obstacle_set(obstacle, OBSTACLE_NO_APPLIER, group->name, "it has no applier"));
}

bool obstacle_find_for_snapshot(const struct group_state *group, struct obstacle *obstacle)
{
    if (is_closing(group, obstacle) || is_mending(group, obstacle)) {
        return true;
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        if (group->queues[i].loading) {
            return obstacle_set(obstacle, OBSTACLE_LOADING, group->name,
                                "queue %s waits for its tables to be loaded",
                                group->queues[i].name);
        }
    }
    return group->load_due &&
           obstacle_set(obstacle, OBSTACLE_LOADING, group->name,
                        "a load of group %s is due, so the target may lack rows", group->name);
}

bool obstacle_find_for_switchover(const struct group_state *state, struct obstacle *obstacle)
{
    const char *group = state->name;
    if (state->diverged != NULL) {
        return obstacle_set(obstacle, OBSTACLE_DIVERGED, group, "it has diverged: %s",
                            state->diverged);
    }
    if (state->load_due || state->source_identity == NULL) {
        return obstacle_set(obstacle, OBSTACLE_LOADING, group, "its tables are not all loaded");
    }
    if (state->applyupto_lsn != LSN_MAX || state->applyupto_time_us != 0) {
        return obstacle_set(obstacle, OBSTACLE_APPLYUPTO, group, "applyupto holds it back");
    }
    if (state->hold != HOLD_NONE) {
        return obstacle_set(obstacle, OBSTACLE_HOLD, group, "it is held for %s",
                            state->hold_purpose);
    }
    /* A switchover starts the appliers that are missing. */
    for (size_t i = 0; i < state->queue_count; i++) {
        if (obstacle_find_halt(state, &state->queues[i], true, LSN_NONE, obstacle)) {
            error_record_context(&obstacle->why, "queue %s", state->queues[i].name);
            return true;
        }
    }
    return false;
}

bool obstacle_find_for_failover(const struct queue_state *queue, const struct verdict_queue *facts,
                                const struct queue_state *retrying, int64_t now_us, lsn_t point,
                                struct obstacle *obstacle)
{
    /* A stop at no transaction is for damage, which the point allows for. */
    bool stops = queue->stopped && queue->stopped_lsn != LSN_NONE && queue->stopped_lsn <= point &&
                 !progress_contains(&facts->progress, queue->stopped_lsn);
    /* A short wait for a lock is no obstacle, and neither is what a dead applier last reported. */
    bool keeps_failing =
        retrying != NULL && !queue->stopped && queue->pending_time_us != 0 &&
        now_us - queue->pending_time_us > queue->settings.stall_alert_ms * US_PER_MS;
    if (verdict_is_drained(queue, facts, point) || !(stops || keeps_failing)) {
        return false;
    }
    const struct queue_state *told = stops ? queue : retrying;
    obstacle_set(obstacle, stops ? OBSTACLE_STOPPED : OBSTACLE_RETRYING, queue->name,
                 "queue %s %s short of LSN %s: %s", queue->name,
                 stops ? "is stopped" : "keeps failing", lsn_text(point).text, last_error(told));
    error_record_hint(&obstacle->why, "%s", told->last_hint != NULL ? told->last_hint : "");
    return true;
}
