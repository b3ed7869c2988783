/* Stands in for a target back end. It keeps which changes it has, and real progress. */
#include "tests/sim/target.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/failover_record.h"
#include "coordinator/stores.h"
#include "ops/common/target_progress.h"
#include "ops/common/write_fence.h"
#include "targets/copies.h"
#include "targets/ordering.h"
#include "targets/promotion.h"
#include "targets/reading.h"
#include "targets/record.h"
#include "targets/standbys.h"
#include "tests/sim/control.h"
#include "tests/sim/promises.h"
#include "tests/sim/source.h"

#include <stdlib.h>

struct contents {
    changes_t rows;
    struct progress progress[MOST_QUEUES];
    int64_t epochs[MOST_QUEUES];
};

struct target {
    int incarnation;
    bool has_view;
    struct contents view;

    /* The open transaction. */
    int queues[MOST_QUEUES];
    int64_t epochs[MOST_QUEUES];
    size_t queue_count;
    int changes[MOST_CHANGES];
    size_t change_count;
};

static struct contents contents;
static struct contents backup;
static int incarnation;
static bool was_restored;
static int refused;

static void copy_contents(struct contents *to, const struct contents *from)
{
    to->rows = from->rows;
    for (size_t i = 0; i < MOST_QUEUES; i++) {
        progress_free(&to->progress[i]);
        progress_merge(&to->progress[i], &from->progress[i]);
        to->epochs[i] = from->epochs[i];
    }
}

static void clear_contents(struct contents *cleared)
{
    copy_contents(cleared, &(struct contents){0});
}

void target_reset(void)
{
    clear_contents(&contents);
    clear_contents(&backup);
    was_restored = false;
    refused = -1;
}

changes_t target_rows(void)
{
    return contents.rows;
}

changes_t target_rows_in_view(const struct target *target)
{
    return target->view.rows;
}

void target_refuse(int change)
{
    refused = change;
}

void target_back_up(void)
{
    copy_contents(&backup, &contents);
}

void target_restore(void)
{
    sim_count(EVENT_restored_target);
    copy_contents(&contents, &backup);
    was_restored = true;
    incarnation++;
}

void target_claim_all(void)
{
    for (size_t i = 0; i < MOST_QUEUES; i++) {
        contents.epochs[i]++;
    }
}

void target_rewrite(changes_t rows, lsn_t lsn)
{
    target_claim_all();
    contents.rows = rows;
    for (size_t i = 0; i < MOST_QUEUES; i++) {
        progress_free(&contents.progress[i]);
        contents.progress[i] = (struct progress){.watermark = lsn, .highest_lsn = lsn};
    }
}

static bool is_connected(const struct target *target, struct error *err)
{
    return target->incarnation == incarnation ||
           error_set(err, ERROR_UNAVAILABLE, "the connection is lost");
}

static bool call(const struct target *target, struct error *err)
{
    return kernel_call(err) && is_connected(target, err);
}

STAND_IN(target_open);
struct target *sim_target_open(const struct url *url, const struct target_options *options,
                               struct error *err)
{
    (void)url, (void)options;
    if (!kernel_call(err)) {
        return NULL;
    }
    struct target *target = mem_zeroed(1, sizeof *target);
    target->incarnation = incarnation;
    return target;
}

STAND_IN(target_free);
void sim_target_free(struct target *target)
{
    if (target != NULL) {
        clear_contents(&target->view);
        free(target);
    }
}

STAND_IN(target_cancel);
void sim_target_cancel(struct target *target)
{
    (void)target;
}

STAND_IN(target_progress_target_is_absent);
bool sim_target_progress_target_is_absent(const struct control *control,
                                          const struct group_state *view)
{
    (void)control, (void)view;
    return false;
}

STAND_IN(target_read_progress);
bool sim_target_read_progress(struct target *target, const char *queue, struct progress *progress,
                              struct error *err)
{
    *progress = (struct progress){0};
    if (!call(target, err)) {
        return false;
    }
    const struct contents *seen = target->has_view ? &target->view : &contents;
    progress_merge(progress, &seen->progress[control_index(queue)]);
    return true;
}

STAND_IN(target_claim);
bool sim_target_claim(struct target *target, const char *queue, int64_t *epoch,
                      struct progress *progress, struct error *err)
{
    if (!call(target, err)) {
        return false;
    }
    int64_t *stored_epoch = &contents.epochs[control_index(queue)];
    *epoch = *stored_epoch = *stored_epoch < clock_wall_us() ? clock_wall_us() : *stored_epoch + 1;
    sim_trace("claims queue %s at the target, epoch %" PRId64, queue, *epoch);
    return sim_target_read_progress(target, queue, progress, err);
}

/* One by one, which lets more happen in between than a real target does. */
STAND_IN(target_claim_round);
bool sim_target_claim_round(struct target *target, struct round_queue *queues, size_t count,
                            struct progress *progress, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = sim_target_claim(target, queues[i].name, &queues[i].epoch, &progress[i], err);
    }
    return ok;
}

STAND_IN(target_read_each_progress);
bool sim_target_read_each_progress(struct target *target, const char *const *queues, size_t count,
                                   struct progress *progress, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = sim_target_read_progress(target, queues[i], &progress[i], err);
    }
    return ok;
}

STAND_IN(target_read_standbys);
bool sim_target_read_standbys(struct target *target, struct target_standbys *standbys,
                              struct error *err)
{
    *standbys = (struct target_standbys){.connected_lsn = LSN_MAX, .absent_lsn = LSN_MAX};
    return is_connected(target, err);
}

STAND_IN(target_end_copies);
bool sim_target_end_copies(struct target *target, struct error *err)
{
    return call(target, err);
}

STAND_IN(target_read_copies);
bool sim_target_read_copies(struct target *target, struct table_copies *copies, struct error *err)
{
    *copies = (struct table_copies){0};
    return is_connected(target, err);
}

STAND_IN(target_read_begin);
bool sim_target_read_begin(struct target *target, struct error *err)
{
    return is_connected(target, err);
}

STAND_IN(target_read_stage);
bool sim_target_read_stage(struct target *target, enum target_stage *stage, struct error *err)
{
    *stage = TARGET_FOLLOWING;
    return is_connected(target, err);
}

STAND_IN(failover_record_after_claim);
bool sim_failover_record_after_claim(const struct control *control, struct target *target,
                                     const char *group, struct error *err)
{
    (void)control, (void)group;
    return is_connected(target, err);
}

STAND_IN(failover_record_has_gone_back);
bool sim_failover_record_has_gone_back(struct control *control, struct target *target,
                                       const char *group, bool *has, struct error *err)
{
    (void)control, (void)group;
    *has = false;
    return is_connected(target, err);
}

STAND_IN(failover_record_refresh);
bool sim_failover_record_refresh(struct control *control, const char *group, struct error *err)
{
    (void)control, (void)group, (void)err;
    return true;
}

STAND_IN(failover_record_check_control);
void sim_failover_record_check_control(struct control *control, const char *group)
{
    (void)control, (void)group;
}

STAND_IN(failover_record_reopen);
bool sim_failover_record_reopen(struct control *control, const char *group, struct error *err)
{
    return sim_failover_record_refresh(control, group, err);
}

STAND_IN(target_ordering);
bool sim_target_ordering(struct target *target, const struct table *table,
                         struct ordering *ordering, struct error *err)
{
    bool keyed = table->name[0] == 'k';
    *ordering = (struct ordering){.identity = keyed, .part_count = keyed, .parts = {{0, true}}};
    return call(target, err);
}

STAND_IN(target_view_begin);
bool sim_target_view_begin(struct target *target, const struct routes *routes, struct error *err)
{
    (void)routes;
    target->has_view = call(target, err);
    copy_contents(&target->view, &contents);
    return target->has_view;
}

STAND_IN(target_promote);
bool sim_target_promote(struct target *target, const struct promotion_request *request,
                        struct arena *arena, struct promotion *promotion, struct error *err)
{
    (void)request, (void)arena, (void)promotion;
    return call(target, err);
}

STAND_IN(write_fence);
bool sim_write_fence(const struct control *control, const char *database,
                     enum write_fence_action action, int timeout_ms, struct error *err)
{
    (void)control, (void)database, (void)action, (void)timeout_ms, (void)err;
    return true;
}

STAND_IN(target_begin_round);
bool sim_target_begin_round(struct target *target, const struct round_queue *queues, size_t count,
                            struct error *err)
{
    (void)err;
    for (size_t i = 0; i < count; i++) {
        target->queues[i] = control_index(queues[i].name);
        target->epochs[i] = queues[i].epoch;
    }
    target->queue_count = count;
    target->change_count = 0;
    return true;
}

STAND_IN(target_begin_barrier);
bool sim_target_begin_barrier(struct target *target, lsn_t lsn, struct error *err)
{
    (void)lsn;
    return call(target, err);
}

STAND_IN(target_apply_all);
bool sim_target_apply_all(struct target *target, const struct change *changes, size_t count,
                          struct error *err)
{
    if (!call(target, err)) {
        return false;
    }
    if (sim_one_in(30)) {
        return error_set(err, ERROR_HELD, "a deadlock");
    }
    for (size_t i = 0; i < count; i++) {
        if (source_change_id(&changes[i]) == refused) {
            return error_set(err, ERROR_FAILED, "the change is refused");
        }
        if (target->change_count == MOST_CHANGES) {
            sim_fail("promise 3: a transaction has more changes than the source made");
        }
        target->changes[target->change_count++] = source_change_id(&changes[i]);
    }
    return true;
}

STAND_IN(target_apply);
bool sim_target_apply(struct target *target, const struct change *change,
                      enum target_conflict *conflict, struct error *err)
{
    *conflict = CONFLICT_NONE;
    return sim_target_apply_all(target, change, 1, err);
}

STAND_IN(target_flush);
bool sim_target_flush(struct target *target, struct error *err)
{
    if (!call(target, err)) {
        return false;
    }
    if (!was_restored) {
        promises_check_head(contents.rows, target->changes, target->change_count);
    }
    return true;
}

static bool may_commit(const struct target *target, const struct round_step *steps,
                       struct error *err)
{
    for (size_t i = 0; i < target->queue_count; i++) {
        int queue = target->queues[i];
        if (target->epochs[i] != contents.epochs[queue]) {
            sim_count(EVENT_commit_fenced);
            return error_set(err, ERROR_FENCED, "a later epoch has the queue");
        }
        if (!progress_contains(&contents.progress[queue], steps[i].follows)) {
            if (!was_restored) {
                sim_fail("promise 4: a round tries to commit before the one that it follows");
            }
            return error_set(err, ERROR_FENCED, "the round before it is missing");
        }
    }
    return true;
}

/* Once it is sent, a server carries it out whatever becomes of the client. */
STAND_IN(target_commit_round);
bool sim_target_commit_round(struct target *target, const struct round_step *steps,
                             struct error *err)
{
    if (kernel_process()->dead) {
        return kernel_call(err);
    }
    kernel_delay();
    kernel_wait(0, sim_random(sim_one_in(6) ? 60 * US_PER_MS : US_PER_MS));
    if (kernel_process()->dead && !text_equal(stored.group.target, "parallel")) {
        return kernel_call(err);
    }
    if (!is_connected(target, err) || !may_commit(target, steps, err)) {
        return false;
    }
    if (kernel_process()->dead) {
        sim_count(EVENT_commit_after_death);
    }
    contents.rows = promises_check_commit(contents.rows, target->changes, target->change_count);
    for (size_t i = 0; i < target->queue_count; i++) {
        struct progress *progress = &contents.progress[target->queues[i]];
        progress_merge(progress, &steps[i].progress);
        if (progress->range_count > 0) {
            sim_count(EVENT_commit_out_of_order);
        }
        sim_trace("commits queue %d through %" PRI_LSN, target->queues[i],
                  progress_top(&steps[i].progress));
    }
    if (!kernel_call(err)) {
        sim_count(EVENT_commit_unanswered);
        return false;
    }
    return true;
}

STAND_IN(target_rollback);
void sim_target_rollback(struct target *target)
{
    target->change_count = 0;
}
