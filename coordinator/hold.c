/* A hold is a row and a lock, and counts only while both stand. The lock is taken before the row
 * is written and given up after it is cleared, so a holder that dies anywhere holds nothing. */
#include "coordinator/hold.h"

#include "base/crash.h"
#include "base/mem.h"
#include "coordinator/rules/applied.h"
#include "coordinator/store/events.h"
#include "coordinator/store/generation.h"
#include "coordinator/stores.h"
#include "targets/copies.h"

#include <stdlib.h>

struct hold {
    struct control *control;
    struct control_lock *lock;
    char *group;
    char *purpose;
    int timeout_ms;
    int64_t generation; /* That began it. */
};

static bool store(struct hold *hold, enum hold_kind kind, lsn_t lsn, int64_t *generation,
                  struct error *err)
{
    static const char *const stored[] = {
        [HOLD_NONE] = "none",
        [HOLD_FROZEN] = "frozen",
        [HOLD_AT] = "at",
        [HOLD_PRODUCERS] = "producers",
    };
    if (!control_begin(hold->control, hold->group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = sql_exec(control_sql(hold->control),
                       "UPDATE mcgparms SET hold_kind = $2, hold_lsn = $3, hold_purpose = $4"
                       " WHERE mcgname = $1",
                       SQL_ARGS(sql_text(hold->group), sql_text(stored[kind]),
                                kind == HOLD_AT || lsn != LSN_NONE ? sql_int(lsn) : sql_null(),
                                sql_text(kind == HOLD_NONE ? NULL : hold->purpose)),
                       err) &&
              generation_raise(hold->control, hold->group, generation, err);
    if (ok && lsn == LSN_NONE && (kind == HOLD_FROZEN || kind == HOLD_PRODUCERS)) {
        const struct event event = {.name = hold->group, .kind = "hold", .recurs = true};
        ok = event_add(hold->control, &event, err, "%s held for %s",
                       kind == HOLD_FROZEN ? "appliers" : "producers", hold->purpose);
    }
    return control_finish(hold->control, ok, true, err);
}

static void hold_free(struct hold *hold)
{
    control_unlock(hold->lock);
    free(hold->group);
    free(hold->purpose);
    free(hold);
}

/* A producer whose lease has lapsed is not waited for, and may live on with the old routes. */
static bool fence_absent_producers(struct hold *hold, struct error *err)
{
    if (!control_has_leases(hold->control)) {
        return true;
    }
    struct group_state *group = group_state_load(hold->control, hold->group, err);
    bool ok = group != NULL;
    for (size_t i = 0; ok && group->phase == GROUP_OPEN && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (queue->producer_generation >= hold->generation) {
            continue;
        }
        struct queue *store = stores_open_queue(hold->control, group, queue, hold->timeout_ms, err);
        struct queue_info info;
        int64_t epoch = 0;
        ok = store != NULL && queue_claim_writer(store, &epoch, &info, err);
        queue_free(store);
    }
    group_state_free(group);
    return ok;
}

struct hold *hold_take(struct control *control, const char *group, enum hold_kind kind,
                       const char *purpose, int timeout_ms, struct error *err)
{
    struct hold *hold = mem_alloc(sizeof(*hold));
    *hold = (struct hold){
        .control = control,
        .lock = control_lock(control, ROLE_HOLDER, group, timeout_ms, err),
        .group = mem_strdup(group),
        .purpose = mem_strdup(purpose),
        .timeout_ms = timeout_ms,
    };
    if (!hold->lock || !store(hold, kind, LSN_NONE, &hold->generation, err)) {
        hold_free(hold);
        return NULL;
    }
    CRASH_POINT("modify.held");
    if ((kind == HOLD_PRODUCERS &&
         (!generation_await(control, group, ROLE_PRODUCER, hold->generation, timeout_ms, err) ||
          !fence_absent_producers(hold, err))) ||
        !generation_await(control, group, ROLE_APPLIER, hold->generation, timeout_ms, err)) {
        hold_release(hold);
        return NULL;
    }
    return hold;
}

static bool raise_to_applied(struct target *target, const struct queue_state *queue, bool running,
                             lsn_t *floor, struct error *err)
{
    struct progress progress = {0};
    bool ok = target_read_progress(target, queue->name, &progress, err);
    *floor = lsn_max(*floor, applied_highest_passed(queue, &progress, running));
    progress_free(&progress);
    return ok;
}

static bool raise_to_copied(struct target *target, lsn_t *floor, struct error *err)
{
    struct table_copies copies;
    bool ok = target_read_copies(target, &copies, err);
    const struct table_copy *latest = table_copies_latest(&copies);
    *floor = lsn_max(*floor, latest != NULL ? latest->lsn : LSN_NONE);
    table_copies_free(&copies);
    return ok;
}

/* A server carries out a commit even if its client has since died, and an applier whose lease has
 * lapsed lives on. Neither is waited for, nor known to the applier that came after it. */
static bool may_commit_unseen(struct control *control, const struct group_state *group, bool *may,
                              struct error *err)
{
    struct url url = {0};
    bool ok = control_resolve(control, group->target, &url, err);
    *may = ok && (control_has_leases(control) || target_traits(&url).commits_after_disconnect);
    url_free(&url);
    return ok;
}

/* A running applier takes its claim again. */
static bool fence(struct target *target, const struct queue_state *queue, struct error *err)
{
    struct progress progress = {0};
    int64_t epoch = 0;
    bool ok = queue->epoch == 0 || target_claim(target, queue->name, &epoch, &progress, err);
    progress_free(&progress);
    return ok;
}

bool hold_floor(struct hold *hold, lsn_t *floor, struct error *err)
{
    struct group_state *group = group_state_load(hold->control, hold->group, err);
    if (!group) {
        return false;
    }
    bool fences = false;
    struct target *target = NULL;
    if (group->phase == GROUP_FAILED_OVER ||
        may_commit_unseen(hold->control, group, &fences, err)) {
        target = stores_open_target(hold->control, group, !fences, hold->timeout_ms, err);
    }
    bool ok = target != NULL;
    *floor = LSN_NONE;
    /* The target is read second, so that it shows all that an applier found dead had done. */
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        bool running = false;
        ok = control_is_locked(hold->control, ROLE_APPLIER, group->queues[i].name, &running, err) &&
             (!fences || fence(target, &group->queues[i], err)) &&
             raise_to_applied(target, &group->queues[i], running, floor, err);
    }
    ok = ok && raise_to_copied(target, floor, err);
    target_free(target);
    group_state_free(group);
    return ok;
}

bool hold_settle(struct hold *hold, lsn_t lsn, struct error *err)
{
    int64_t generation = 0;
    return store(hold, HOLD_AT, lsn, &generation, err);
}

bool hold_feed_through(struct hold *hold, lsn_t lsn, struct error *err)
{
    int64_t generation = 0;
    return store(hold, HOLD_PRODUCERS, lsn, &generation, err) && CRASH_POINT("modify.held_at");
}

void hold_release(struct hold *hold)
{
    if (!hold) {
        return;
    }
    /* If this fails, giving up the lock still ends the hold, at the listeners' next poll. */
    struct error ignored;
    int64_t generation = 0;
    (void)store(hold, HOLD_NONE, LSN_NONE, &generation, &ignored);
    hold_free(hold);
}
