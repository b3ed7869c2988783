/* Mends a gap. The source gets a new slot, and then a snapshot. The target is made equal to that in
 * one transaction, and everything goes on from the snapshot's LSN, whether that lies above the old
 * ones or below. The group is `mending` throughout, so a kill anywhere leaves it standing still and
 * not consistent, and the next repair begins again. */
#include "ops/verify/state.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/log.h"
#include "capture/sampler.h"
#include "capture/schema_facts.h"
#include "coordinator/failover_record.h"
#include "coordinator/hold.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/mend_state.h"
#include "coordinator/store/phase.h"
#include "coordinator/stores.h"
#include "ops/common/large_objects.h"
#include "targets/copies.h"
#include "targets/ignored_columns.h"
#include "targets/loading.h"
#include "targets/shadow.h"

struct mend {
    struct verify *verify;
    struct control *control;
    const char *group;
    int timeout_ms;
    struct url source_url;
    struct target *target;
    struct round_queue *claims; /* One for each queue. */
    struct round round;
    int64_t time_us; /* Of the snapshot. Without it, applyupto could be set to an earlier time. */
};

typedef bool mend_step(struct mend *mend, struct error *err);

/* Only while the group is open, and stays so. */
static bool exclude_failover(struct mend *mend, mend_step *step, struct error *err)
{
    struct control_lock *lock =
        phase_exclude_failover(mend->control, mend->group, mend->timeout_ms, err);
    bool ok = lock != NULL && step(mend, err);
    control_unlock(lock);
    return ok;
}

static bool open_target(struct mend *mend, struct error *err)
{
    const struct group_state *group = mend->verify->group_state;
    const struct target_options options = {
        .group = mend->group,
        .lock_timeout_ms = mend->timeout_ms,
        .mirrors_source = true,
        .ignored = group->ignored_objects,
    };
    struct url url = {0};
    if (control_resolve(mend->control, group->target, &url, err)) {
        mend->target = target_create(&url, &options, err);
    }
    url_free(&url);
    return mend->target != NULL;
}

static bool claim_queues(struct mend *mend, struct error *err)
{
    struct verify *verify = mend->verify;
    const struct group_state *group = verify->group_state;
    mend->claims = arena_alloc(&verify->arena, group->queue_count, sizeof *mend->claims);
    bool ok = true;
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        struct round_queue *claim = &mend->claims[i];
        struct progress progress = {0};
        claim->name = arena_strdup(&verify->arena, group->queues[i].name);
        ok = target_claim(mend->target, claim->name, &claim->epoch, &progress, err);
        progress_free(&progress);
    }
    return ok;
}

/* A source that refuses to log the tables should find the standby still fit for a failover. */
static bool try_tracking(struct mend *mend, struct error *err)
{
    struct control_lock *lock =
        control_lock(mend->control, ROLE_SETUP, mend->group, mend->timeout_ms, err);
    bool ok = lock != NULL && source_track(mend->verify->source, &mend->verify->claimed, err);
    control_unlock(lock);
    return ok;
}

/* The first claim is refused by a target that has failed over alone. */
static bool halt_group(struct mend *mend, struct error *err)
{
    struct control *control = mend->control;
    int64_t generation = 0;
    return claim_queues(mend, err) &&
           mend_state_begin(control, mend->group, mend->verify->report->gap, &generation, err) &&
           CRASH_POINT("mend.begun") &&
           failover_record_write(control, mend->target, mend->group, err) &&
           generation_await(control, mend->group, ROLE_PRODUCER, generation, mend->timeout_ms,
                            err) &&
           generation_await(control, mend->group, ROLE_APPLIER, generation, mend->timeout_ms,
                            err) &&
           claim_queues(mend, err);
}

static bool take_snapshot(struct mend *mend, struct error *err)
{
    struct verify *verify = mend->verify;
    if (!source_setup_anew(mend->control, verify->source, mend->group, err) ||
        !CRASH_POINT("mend.slot_made") ||
        !group_state_refresh(mend->control, &verify->group_state, err) ||
        !verify_begin_comparing(verify, err)) {
        return false;
    }
    mend->round.snapshot = source_snapshot_new(verify->source, err);
    if (mend->round.snapshot == NULL) {
        return false;
    }
    mend->time_us = clock_wall_us();
    mend->round.lsn = source_snapshot_lsn(mend->round.snapshot);
    return verify_check_ignored(verify, err);
}

/* Once more, with the schema that the snapshot has, and the partitions that could be made. */
static bool check_storage(struct mend *mend, struct error *err)
{
    struct gap_schemas schemas;
    bool ok = verify_read_schemas(mend->verify, mend->target, &schemas, err) &&
              gap_schemas_check_storage(&schemas, false, err);
    gap_schemas_free(&schemas);
    return ok;
}

static bool create_tables(struct mend *mend, struct error *err)
{
    struct verify *verify = mend->verify;
    return verify_alter_tables(verify, mend->target, mend->claims, mend_schema_before_rows, err) &&
           check_storage(mend, err) &&
           schema_guard_create_tables(&verify->guard, mend->target, &mend->source_url,
                                      &verify->claimed, err) &&
           target_relax_columns(mend->target, &verify->group_state->ignored_columns, err);
}

static bool compare_tables(struct mend *mend, struct error *err)
{
    struct verify *verify = mend->verify;
    struct target *view =
        stores_open_target(mend->control, verify->group_state, true, mend->timeout_ms, err);
    bool ok = view != NULL && target_view_begin(view, &verify->group_state->routes, err) &&
              round_compare(verify, &mend->round, view, true, err);
    target_free(view);
    for (size_t i = 0; ok && i < verify->subject_count; i++) {
        const struct verify_table *table = verify->subjects[i].result;
        if (table->problem != NULL) {
            error_record(err, ERROR_INCONSISTENT, "table %s: %s", table->name, table->problem);
            ok = error_hint(err, "%s; then repair again", table->fix);
        }
    }
    return ok;
}

static bool forget_target_lsns(struct mend *mend, struct error *err)
{
    struct table_copies copies;
    bool ok = target_read_copies(mend->target, &copies, err);
    for (size_t i = 0; ok && i < copies.count; i++) {
        ok = target_forget_copy(mend->target, copies.items[i].table, err);
    }
    table_copies_free(&copies);
    for (size_t i = 0; ok && i < mend->verify->group_state->queue_count; i++) {
        ok = target_forget(mend->target, mend->claims[i].name, err);
    }
    return ok && target_drop_shadows(mend->target, NULL, err) && claim_queues(mend, err);
}

static bool empty_queue(struct mend *mend, const struct queue_state *row, struct error *err)
{
    struct queue *queue =
        stores_open_queue(mend->control, mend->verify->group_state, row, mend->timeout_ms, err);
    bool ok = queue != NULL && queue_set_closed(queue, true, err) &&
              queue_purge(queue, mend->round.lsn, mend->time_us, err) &&
              CRASH_POINT("mend.queue_emptied") && queue_set_closed(queue, false, err);
    queue_free(queue);
    return ok || error_wrap(err, "emptying queue %s", row->name);
}

/* As late as can be: until now a forced failover could still have applied what the queues held. */
static bool discard_old_lsns(struct mend *mend, struct error *err)
{
    const struct group_state *group = mend->verify->group_state;
    bool ok = mend_state_forget_lsns(mend->control, mend->group, err) &&
              forget_target_lsns(mend, err) && CRASH_POINT("mend.lsns_forgotten");
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        ok = empty_queue(mend, &group->queues[i], err);
    }
    return ok;
}

static bool write_rows(struct mend *mend, struct error *err)
{
    struct verify *verify = mend->verify;
    return verify_write_repairs(verify, &mend->round, mend->target, mend->claims,
                                verify->group_state->queue_count, err) &&
           CRASH_POINT("mend.written") &&
           verify_alter_tables(verify, mend->target, mend->claims, mend_schema_after_rows, err) &&
           schema_guard_begin_target(&verify->guard, mend->target, &(struct definitions){0},
                                     mend->round.lsn, err);
}

/* What the log does not carry. Large objects that cannot be copied keep the group marked. */
static bool take_unlogged(struct mend *mend, struct error *err)
{
    struct verify *verify = mend->verify;
    struct site_client site = site_client_of(mend->control);
    struct schema_facts known = {0};
    struct sampler sampler = {0};
    bool ok =
        schema_facts_update(&known, site, verify->source, mend->group, mend->timeout_ms, err) &&
        sampler_run(&sampler, site, verify->source, mend->group, err);
    sampler_free(&sampler);
    schema_facts_forget(&known);
    const struct large_objects_options options = {
        .timeout_ms = mend->timeout_ms, .compare_anyway = true, .replace = true};
    if (ok &&
        !large_objects_copy(mend->control, verify->group_state, verify->source, &options, err)) {
        ok = !error_is_transient(err);
        log_error(err);
    }
    return ok;
}

static bool resume_group(struct mend *mend, struct error *err)
{
    return mend_state_end(mend->control, mend->group, mend->round.lsn, err) &&
           CRASH_POINT("mend.ended");
}

static bool carry_out(struct mend *mend, struct error *err)
{
    struct verify *verify = mend->verify;
    if (!group_state_refresh(mend->control, &verify->group_state, err) ||
        !control_resolve(mend->control, verify->group_state->source, &mend->source_url, err) ||
        !open_target(mend, err) || !verify_check_mendable(verify, mend->target, err) ||
        !try_tracking(mend, err)) {
        return false;
    }
    log_info("mending a gap: %s", verify->report->gap);
    return exclude_failover(mend, halt_group, err) && take_snapshot(mend, err) &&
           exclude_failover(mend, create_tables, err) && compare_tables(mend, err) &&
           exclude_failover(mend, discard_old_lsns, err) && write_rows(mend, err) &&
           take_unlogged(mend, err) && verify_check_unchanged(verify, err) &&
           exclude_failover(mend, resume_group, err);
}

bool verify_mend(struct verify *verify, struct error *err)
{
    const struct verify_options *options = verify->options;
    struct mend mend = {verify, verify->control, options->group, .timeout_ms = options->timeout_ms};
    struct control_lock *loader =
        control_lock(mend.control, ROLE_LOADER, mend.group, mend.timeout_ms, err);
    struct hold *hold = loader == NULL ? NULL
                                       : hold_take(mend.control, mend.group, HOLD_FROZEN,
                                                   "verify --repair", mend.timeout_ms, err);
    bool ok = hold != NULL && carry_out(&mend, err);
    round_close(&mend.round);
    target_free(mend.target);
    url_free(&mend.source_url);
    hold_release(hold);
    control_unlock(loader);
    if (!ok) {
        return error_wrap(err, "cannot mend group %s", mend.group);
    }
    struct verify_report *report = verify->report;
    report->lsn = report->repair_lsn = mend.round.lsn;
    for (size_t i = 0; i < report->table_count; i++) {
        report->tables[i].repaired = verify_difference_count(&report->tables[i]) > 0;
    }
    failover_record_report(mend.control, mend.group);
    return group_state_refresh(mend.control, &verify->group_state, err) &&
           verify_audit_schema(verify, err);
}
