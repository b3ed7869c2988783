/* The order is source, store, progress, rows. A crash in between leaves a lost queue, which applies
 * nothing and which a forced repeat removes. Deleting progress before the store could apply a
 * transaction twice, and deleting the rows first could leave progress for a later queue of the name
 * to trust.
 */
#include "ops/remove/remove.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/failover_record.h"
#include "coordinator/rules/rounds.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/registry.h"
#include "coordinator/store/source_state.h"
#include "coordinator/store/switchover_state.h"
#include "ops/common/source_cleanup.h"
#include "ops/common/target_progress.h"
#include "ops/remove/backlog.h"
#include "ops/wait/wait.h"
#include "targets/record.h"

#include <stdlib.h>

#define TIMEOUT_MS 5000
#define STAND_DOWN_MS 15000 /* Longer than run gives a child before it kills it. */

struct removal {
    struct control *control;
    const char *name;
    bool force;
    struct group_state *group_state;
    const struct queue_state *queues; /* Those that go. */
    size_t queue_count;
    struct control_lock **locks;
    size_t lock_count;
    struct target *target; /* NULL if there is nothing to delete in it, or it is out of reach. */
};

/* Decides about a step that has failed. */
static bool tolerate(const struct removal *removal, struct error *err)
{
    if (!removal->force) {
        return error_hint(err, "to remove %s regardless, add --force", removal->name);
    }
    log_warning("continuing because of --force: %s", err->message);
    return true;
}

static bool take_lock(struct removal *removal, enum control_role role, const char *name,
                      int timeout_ms, struct error *err)
{
    struct control_lock *lock = control_lock(removal->control, role, name, timeout_ms, err);
    if (lock == NULL) {
        return err->kind == ERROR_HELD && error_hint(err, "stop that process, then try again");
    }
    removal->locks = mem_resize(removal->locks, (removal->lock_count + 1) * sizeof(void *));
    removal->locks[removal->lock_count++] = lock;
    return true;
}

static bool check_kind(const struct removal *removal, bool is_group, struct error *err)
{
    if (text_equal(removal->group_state->name, removal->name) == is_group) {
        return true;
    }
    error_set(err, ERROR_INPUT, "it is a %s", is_group ? "queue" : "group");
    return error_hint(err, "run: lockstep %s %s", is_group ? "queue remove" : "group drop",
                      removal->name);
}

/* What is still unapplied afterwards is for check_backlog to judge. */
static void await_drain(const struct removal *removal)
{
    const struct queue_state *queue = removal->queues;
    struct queue_info info;
    struct error ignored;
    if (!queue->stopped && !queue->paused &&
        stores_queue_info(removal->control, removal->group_state, queue, TIMEOUT_MS, &info,
                          &ignored) &&
        info.complete_lsn != LSN_NONE) {
        (void)wait_applied(removal->control, queue->name, &info.complete_lsn, TIMEOUT_MS, &ignored);
    }
}

/* Has run end its captures, and then the queue's applier once that has caught up. They are locks,
 * so run goes on as before however this command ends. */
static bool take_from_supervisor(struct removal *removal, struct error *err)
{
    int producer_ms = removal->group_state->source != NULL ? STAND_DOWN_MS : 0;
    if (!take_lock(removal, ROLE_REMOVER, removal->group_state->name, 0, err) ||
        !take_lock(removal, ROLE_PRODUCER, removal->name, producer_ms, err)) {
        return false;
    }
    await_drain(removal);
    return take_lock(removal, ROLE_REMOVER, removal->name, 0, err) &&
           take_lock(removal, ROLE_APPLIER, removal->name, STAND_DOWN_MS, err);
}

/* The holder's lock keeps queues from being added or removed, so the second group state stays true.
 */
static bool removal_begin(struct removal *removal, bool is_group, struct error *err)
{
    removal->group_state = group_state_load(removal->control, removal->name, err);
    if (removal->group_state == NULL || !check_kind(removal, is_group, err) ||
        (is_group && !take_lock(removal, ROLE_SUPERVISOR, removal->group_state->name, 0, err)) ||
        !take_lock(removal, ROLE_FAILOVER, removal->group_state->name, 0, err) ||
        !take_lock(removal, ROLE_LOADER, removal->group_state->name, 0, err) ||
        !take_lock(removal, ROLE_HOLDER, removal->group_state->name, TIMEOUT_MS, err)) {
        return false;
    }
    group_state_free(removal->group_state);
    removal->group_state = group_state_load(removal->control, removal->name, err);
    if (removal->group_state == NULL || !check_kind(removal, is_group, err)) {
        return false;
    }
    removal->queues = is_group ? removal->group_state->queues
                               : group_state_queue(removal->group_state, removal->name);
    removal->queue_count = is_group ? removal->group_state->queue_count : 1;
    bool supervised = false;
    if (!is_group && !control_is_locked(removal->control, ROLE_SUPERVISOR,
                                        removal->group_state->name, &supervised, err)) {
        return false;
    }
    if (supervised) {
        bool ok = take_from_supervisor(removal, err) &&
                  group_state_refresh(removal->control, &removal->group_state, err);
        removal->queues = group_state_queue(removal->group_state, removal->name);
        return ok;
    }
    for (size_t i = 0; i < removal->queue_count; i++) {
        if (!take_lock(removal, ROLE_APPLIER, removal->queues[i].name, 0, err) ||
            !take_lock(removal, ROLE_PRODUCER, removal->queues[i].name, 0, err)) {
            return false;
        }
    }
    return true;
}

static void removal_end(struct removal *removal)
{
    target_free(removal->target);
    for (size_t i = 0; i < removal->lock_count; i++) {
        control_unlock(removal->locks[i]);
    }
    free(removal->locks);
    group_state_free(removal->group_state);
}

/* A queue that has left something at the target; NULL if none is known to have. */
static const struct queue_state *find_used(const struct removal *removal)
{
    for (size_t i = 0; i < removal->queue_count; i++) {
        if (removal->queues[i].epoch > 0) {
            return &removal->queues[i];
        }
    }
    /* A receiver's progress file is ours alone, and may hold a load that no applier has seen. */
    bool is_receiver = stores_target_is_receiver(removal->control, removal->group_state);
    for (size_t i = 0; i < removal->queue_count; i++) {
        const struct queue_state *queue = &removal->queues[i];
        struct progress progress = {0};
        struct error unread;
        bool is_read = target_progress_read(removal->control, removal->group_state, queue,
                                            TIMEOUT_MS, &progress, &unread);
        bool is_used = is_receiver || progress.watermark > queue->start_lsn;
        progress_free(&progress);
        if (!is_read) {
            log_warning("%s; no applier has run, so the target is left as it is", unread.message);
        }
        if (!is_read || is_used) {
            return is_read ? queue : NULL;
        }
    }
    return NULL;
}

/* Proves that the target takes writes before anything is deleted. One that no applier has ever
 * reached is left without our tables. */
static bool reach_target(struct removal *removal, struct error *err)
{
    const struct queue_state *used = find_used(removal);
    if (used == NULL || target_progress_target_is_absent(removal->control, removal->group_state)) {
        return true;
    }
    struct target *target =
        stores_open_target(removal->control, removal->group_state, false, TIMEOUT_MS, err);
    struct progress progress = {0};
    int64_t epoch = 0;
    enum target_stage stage = TARGET_FOLLOWING;
    bool is_group = text_equal(removal->name, removal->group_state->name);
    /* A fenced target refuses a claim, but can still forget the whole group. */
    bool ok =
        target != NULL && (!is_group || target_read_stage(target, &stage, err)) &&
        (stage != TARGET_FOLLOWING || target_claim(target, used->name, &epoch, &progress, err));
    progress_free(&progress);
    if (!ok) {
        target_free(target);
        return tolerate(removal, err);
    }
    removal->target = target;
    return true;
}

static bool destroy_store(const struct removal *removal, const struct queue_state *queue,
                          struct error *err)
{
    struct url url = {0};
    bool ok = control_resolve(removal->control, queue->store, &url, err) &&
              queue_destroy(&url, removal->group_state->name, queue->name, err);
    url_free(&url);
    return ok || tolerate(removal, err);
}

/* `queue` is NULL for the whole group. */
static bool erase(struct removal *removal, const char *queue, struct error *err)
{
    for (size_t i = 0; i < removal->queue_count; i++) {
        if (!destroy_store(removal, &removal->queues[i], err)) {
            return false;
        }
    }
    if (removal->target != NULL && !target_forget(removal->target, queue, err) &&
        !tolerate(removal, err)) {
        return false;
    }
    const char *group = removal->group_state->name;
    int64_t generation = 0;
    if (!control_begin(removal->control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = generation_raise(removal->control, group, &generation, err) &&
              registry_remove(removal->control, removal->name, err) &&
              (text_equal(removal->name, group) ||
               source_state_reroute(removal->control, group, false, err));
    return control_finish(removal->control, ok, true, err);
}

static bool check_backlog(const struct removal *removal, struct backlog *backlog, struct error *err)
{
    bool ok = backlog_read(removal->control, removal->group_state, removal->queues, backlog, err);
    if (ok && backlog->unapplied > 0) {
        ok = error_set(err, ERROR_INCONSISTENT, "%" PRId64 " of its transactions %s not applied",
                       backlog->unapplied, backlog->unapplied == 1 ? "is" : "are");
        if (!removal->force) {
            return error_hint(err, "apply them first, or add --force to discard them");
        }
    }
    return ok || tolerate(removal, err);
}

/* Stored before the evidence is deleted. */
static bool record_divergence(const struct removal *removal, const struct backlog *backlog,
                              struct error *err)
{
    char *reason =
        backlog_divergence(removal->control, removal->group_state, removal->queues, backlog);
    if (reason == NULL) {
        return true;
    }
    const char *group = removal->group_state->name;
    bool ok = source_state_mark_diverged(removal->control, group, reason, err);
    if (ok) {
        log_warning("group %s has diverged: %s; to accept that, run: lockstep modify %s trust",
                    group, reason, group);
    }
    free(reason);
    return ok;
}

/* Until it learns of the removal, a leader claims the queue at the target again. */
static void forget_after_leader(const struct removal *removal)
{
    const struct group_state *group = removal->group_state;
    if (!rounds_include(group, removal->queues) || removal->target == NULL) {
        return;
    }
    struct error err;
    struct group_state *now = group_state_load(removal->control, group->name, &err);
    if (now == NULL ||
        !generation_await(removal->control, group->name, ROLE_APPLIER, now->generation, TIMEOUT_MS,
                          &err) ||
        !target_forget(removal->target, removal->name, &err)) {
        log_warning("the target may still have the progress of queue %s: %s", removal->name,
                    err.message);
    }
    group_state_free(now);
}

bool remove_queue(struct control *control, const char *queue, bool force, struct error *err)
{
    struct removal removal = {.control = control, .name = queue, .force = force};
    struct backlog backlog = {0};
    bool ok = removal_begin(&removal, false, err) && check_backlog(&removal, &backlog, err) &&
              reach_target(&removal, err) && record_divergence(&removal, &backlog, err) &&
              remove_queue_slot(control, removal.group_state, queue, force, err) &&
              erase(&removal, queue, err);
    if (ok) {
        forget_after_leader(&removal);
        failover_record_report(control, removal.group_state->name);
    }
    if (!ok && removal.group_state != NULL) {
        error_wrap(err, "cannot remove queue %s", queue);
    }
    progress_free(&backlog.progress);
    removal_end(&removal);
    return ok;
}

/* After a switchover the target is the primary, and has no more use for our tables. Nor has a
 * receiver for its progress file. */
static void tidy_target(const struct removal *removal, const struct switchover_state *state)
{
    struct error err = {0};
    if (removal->target != NULL &&
        (state->stage == SWITCHOVER_STATE_DONE ||
         stores_target_is_receiver(removal->control, removal->group_state)) &&
        !target_uninstall(removal->target, &err)) {
        log_warning("Lockstep's empty tables stay in the target: %s", err.message);
    }
}

bool remove_group(struct control *control, const char *group, bool force, struct error *err)
{
    struct removal removal = {.control = control, .name = group, .force = force};
    struct arena arena = {0};
    struct switchover_state state = {0};
    bool ok =
        removal_begin(&removal, true, err) &&
        switchover_state_read(control, group, &arena, &state, err) && reach_target(&removal, err) &&
        remove_from_source(control, removal.group_state, force, err) && erase(&removal, NULL, err);
    if (ok) {
        tidy_target(&removal, &state);
    } else if (removal.group_state != NULL) {
        error_wrap(err, "cannot drop group %s", group);
    }
    arena_free(&arena);
    removal_end(&removal);
    return ok;
}
