#include "ops/alert/alert_rules.h"

#include "base/mem.h"
#include "base/text.h"

enum kind {
    QUEUE_STOPPED,
    CAPTURE_STOPPED,
    FEED_IS_SILENT,
    STALLED,
    SLOT_TOO_LARGE,
    NOT_RECOVERABLE,
};

static const struct {
    const char *name;
    const char *noun; /* What its subject is. */
    const char *cleared;
} kinds[] = {
    [QUEUE_STOPPED] = {"queue_stopped", "queue", "is no longer stopped"},
    [CAPTURE_STOPPED] = {"capture_stopped", "capture of", "is no longer stopped"},
    [FEED_IS_SILENT] = {"feed_silent", "the feed of group", "is no longer silent"},
    [STALLED] = {"stalled", "group", "is no longer stalled"},
    [SLOT_TOO_LARGE] = {"slot_too_large", "the log kept for group", "is within its limits again"},
    [NOT_RECOVERABLE] = {"not_recoverable", "group", "is recoverable again"},
};

struct decision {
    const struct group_status *group;
    const struct alert_state *state;
    struct arena *arena;
    bool *stands;  /* For each alert that is firing: its cause is still there. */
    bool has_stop; /* Some queue is stopped or unreadable. */
    struct alert_changes changes;
};

static bool same_alert(const struct alert *a, const struct alert *b)
{
    return text_equal(a->kind, b->kind) && text_equal(a->subject, b->subject);
}

/* Whether it is firing already, in which case it goes on. */
static bool keep(struct decision *decision, enum kind kind, const char *subject)
{
    const struct alert alert = {kinds[kind].name, subject};
    for (size_t i = 0; i < decision->state->firing_count; i++) {
        if (same_alert(&decision->state->firing[i], &alert)) {
            decision->stands[i] = true;
            return true;
        }
    }
    return false;
}

static struct alert_change *add_change(struct decision *decision, enum kind kind,
                                       const char *subject)
{
    struct alert_change *change = &decision->changes.items[decision->changes.count++];
    change->alert = (struct alert){kinds[kind].name, arena_strdup(decision->arena, subject)};
    return change;
}

/* `text` is in the arena. */
static void fire(struct decision *decision, enum kind kind, const char *subject, const char *text,
                 const char *hint, lsn_t lsn)
{
    if (!keep(decision, kind, subject)) {
        struct alert_change *change = add_change(decision, kind, subject);
        change->firing = true;
        change->text = text;
        change->hint = arena_strdup(decision->arena, hint);
        change->lsn = lsn;
    }
}

/* A stop or a load holds every queue that shares its rounds, which is no stall of theirs. */
static bool waits_for_halted(const struct group_status *group, const struct queue_status *queue)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_status *other = &group->queues[i];
        if (text_equal(other->name, queue->waiting_for)) {
            return text_equal(other->state, "stopped") || text_equal(other->state, "loading");
        }
    }
    return false;
}

/* A stopped queue has an alert of its own, and what a failover strands is not waiting. */
static void judge_queues(struct decision *decision)
{
    const struct group_status *group = decision->group;
    const struct queue_status *stalled = NULL;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_status *queue = &group->queues[i];
        if (text_equal(queue->state, "stopped") || text_equal(queue->state, "unreadable")) {
            decision->has_stop = true;
            fire(decision, QUEUE_STOPPED, queue->name,
                 arena_format(decision->arena, "queue %s has stopped: %s", queue->name,
                              queue->detail),
                 queue->last_hint, LSN_NONE);
        } else if (stalled == NULL && queue->stalled && queue->overdue &&
                   !waits_for_halted(group, queue) && !text_equal(queue->state, "closed") &&
                   !text_equal(queue->state, "loading")) {
            stalled = queue;
        }
    }
    if (stalled != NULL) {
        fire(decision, STALLED, group->name,
             arena_format(decision->arena, "group %s is stalled at queue %s: %s", group->name,
                          stalled->name, stalled->detail),
             stalled->last_hint, stalled->applied_lsn);
    }
}

/* A capture that was killed leaves no error, and nothing arrives that could stall. */
static void judge_unfed(struct decision *decision)
{
    const struct group_status *group = decision->group;
    const char *risk = group->source.unread_warning;
    for (size_t i = 0; i < group->queue_count; i++) {
        if (!group->queues[i].producer_running) {
            fire(decision, CAPTURE_STOPPED, group->name,
                 arena_format(decision->arena, "no capture is running for queue %s%s%s",
                              group->queues[i].name, risk != NULL ? "; " : "",
                              risk != NULL ? risk : ""),
                 arena_format(decision->arena, "run: lockstep run %s", group->name), LSN_NONE);
            return;
        }
    }
}

static bool is_capture_in_trouble(const struct source_status *source,
                                  const struct queue_status *queue)
{
    bool failing = false;
    for (size_t i = 0; i < source->capture_count; i++) {
        failing = failing || source->captures[i].last_error != NULL;
    }
    return source->is_followed && (failing || !queue->producer_running);
}

/* A capture that is gone or failing has an alert of its own. */
static void judge_silence(struct decision *decision)
{
    const struct group_status *group = decision->group;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_status *queue = &group->queues[i];
        if (!queue->feed_overdue) {
            continue;
        }
        if (is_capture_in_trouble(&group->source, queue)) {
            keep(decision, FEED_IS_SILENT, group->name);
            continue;
        }
        fire(decision, FEED_IS_SILENT, group->name,
             arena_format(decision->arena,
                          "the feed of queue %s has sent no data or heartbeat for %.0f s: %s",
                          queue->name, queue->silent_seconds,
                          queue->producer_running
                              ? "its producer is frozen or waiting, or has no input"
                              : "it has no producer"),
             NULL, LSN_NONE);
        return;
    }
}

static void judge_source(struct decision *decision)
{
    const struct group_status *group = decision->group;
    const struct source_status *source = &group->source;
    bool explained = false;
    for (size_t i = 0; source->is_followed && i < source->capture_count; i++) {
        const struct capture_status *capture = &source->captures[i];
        if (capture->last_error != NULL) {
            explained = true;
            fire(decision, CAPTURE_STOPPED, capture->name,
                 arena_format(decision->arena, "capture of %s %s: %s", capture->name,
                              capture->stopped ? "has stopped" : "is failing", capture->last_error),
                 capture->last_hint, LSN_NONE);
        } else if (source->error != NULL) {
            keep(decision, CAPTURE_STOPPED, capture->name);
        }
    }
    if (source->is_followed && source->load == NULL && !explained) {
        judge_unfed(decision);
    }
    if (source->warning != NULL) {
        fire(decision, SLOT_TOO_LARGE, group->name, arena_strdup(decision->arena, source->warning),
             NULL, LSN_NONE);
    } else if (source->error != NULL) {
        /* A source that cannot be asked has not said that it is well. */
        keep(decision, SLOT_TOO_LARGE, group->name);
    }
}

static void judge_recovery(struct decision *decision)
{
    const struct group_status *group = decision->group;
    if (group->recoverable) {
        return;
    }
    /* Setting a group up is no news, and a stopped queue has an alert of its own. */
    bool is_new = group->awaits_load || group->queue_count == 0;
    if ((is_new && !decision->state->was_recoverable) ||
        (group->verdict == FORECAST_BLOCKED && group->failover == NULL && decision->has_stop)) {
        keep(decision, NOT_RECOVERABLE, group->name);
        return;
    }
    fire(decision, NOT_RECOVERABLE, group->name,
         arena_format(decision->arena, "group %s is not recoverable: %s", group->name,
                      group->reason),
         group->hint, LSN_NONE);
}

static void clear(struct decision *decision, const struct alert *alert)
{
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (text_equal(kinds[kind].name, alert->kind)) {
            add_change(decision, (enum kind)kind, alert->subject)->text = arena_format(
                decision->arena, "%s %s %s", kinds[kind].noun, alert->subject, kinds[kind].cleared);
        }
    }
}

struct alert_changes alert_decide(const struct group_status *group, const struct alert_state *state,
                                  struct arena *arena)
{
    size_t most =
        group->queue_count + group->source.capture_count + COUNT_OF(kinds) + state->firing_count;
    struct decision decision = {
        .group = group,
        .state = state,
        .arena = arena,
        .stands = arena_alloc(arena, state->firing_count, sizeof(bool)),
        .changes.items = arena_alloc(arena, most, sizeof(struct alert_change)),
    };
    judge_queues(&decision);
    judge_source(&decision);
    judge_silence(&decision);
    judge_recovery(&decision);
    for (size_t i = 0; i < state->firing_count; i++) {
        if (!decision.stands[i]) {
            clear(&decision, &state->firing[i]);
        }
    }
    return decision.changes;
}

bool alert_is_confirmed(const struct alert_change *change, const struct alert_changes *earlier)
{
    for (size_t i = 0; i < earlier->count; i++) {
        const struct alert_change *other = &earlier->items[i];
        if (same_alert(&other->alert, &change->alert) && other->firing == change->firing &&
            other->lsn == change->lsn) {
            return true;
        }
    }
    return false;
}
