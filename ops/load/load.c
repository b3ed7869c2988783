/* Why a load is consistent: the source logs a table's changes from before the snapshot on, the copy
 * holds exactly those at or below the snapshot's LSN, and that LSN commits with the rows. The
 * table's queue applies nothing meanwhile, and afterwards drops what the copy already holds. So
 * tables copied at different LSNs agree once the group has reached the highest. */
#include "ops/load/state.h"
#include "ops/load/streamed.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/text.h"
#include "capture/column_check.h"
#include "capture/sampler.h"
#include "capture/schema_facts.h"
#include "coordinator/failover_record.h"
#include "coordinator/rules/applied.h"
#include "coordinator/schema_audit.h"
#include "coordinator/store/group_update.h"
#include "coordinator/store/phase.h"
#include "coordinator/stores.h"
#include "ops/common/large_objects.h"
#include "targets/loading.h"

enum {
    LOCK_TRY_MS = 60000,
    MOST_TRIES = 6, /* While migrations keep overtaking the load. */
};

/* An applier can afford a short wait for a lock, since it tries again. A load that fails is over.
 */
#define MIN_TIMEOUT_MS 30000

static struct control_lock *take_loader_lock(struct control *control, const char *group,
                                             struct error *err)
{
    struct control_lock *lock = control_lock(control, ROLE_LOADER, group, 0, err);
    if (lock == NULL && err->kind == ERROR_HELD) {
        log_info("waiting for another load to end: %s", err->message);
    }
    while (lock == NULL && err->kind == ERROR_HELD) {
        lock = control_lock(control, ROLE_LOADER, group, LOCK_TRY_MS, err);
    }
    return lock;
}

static bool open_source(struct load *load, struct error *err)
{
    if (load->group_state->queue_count == 0) {
        error_record(err, ERROR_INPUT, "it has no queue, so no table is claimed");
        return error_hint(err, "run: lockstep queue add QUEUE --group %s --tables '*'",
                          load->group);
    }
    int64_t timeout_ms = load->group_state->settings.lock_timeout_ms;
    load->timeout_ms = timeout_ms > MIN_TIMEOUT_MS ? (int)timeout_ms : MIN_TIMEOUT_MS;
    load->source = source_setup_open(load->control, load->group_state, err);
    return load->source != NULL &&
           control_resolve(load->control, load->group_state->source, &load->source_url, err) &&
           control_resolve(load->control, load->group_state->target, &load->target_url, err);
}

struct target_options load_target_options(const struct load *load)
{
    return (struct target_options){
        .group = load->group,
        .lock_timeout_ms = load->timeout_ms,
        .mirrors_source = true,
        .ignored = load->group_state->ignored_objects,
        .ignored_columns = load->group_state->ignored_columns,
    };
}

static bool open_target(struct load *load, struct error *err)
{
    struct target_options options = load_target_options(load);
    load->target = target_create(&load->target_url, &options, err);
    return load->target != NULL &&
           (!control_has_leases(load->control) || target_end_copies(load->target, err));
}

static bool record_earlier_copies(struct load *load, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < load->claimed.count; i++) {
        ok = load->tables[i].step != LOAD_RECORD ||
             load_record(load->control, load->group, load->tables[i].name, err);
    }
    return ok;
}

static bool redefine(struct load_table *table, const struct definitions *current, struct error *err)
{
    const struct definition *found = definitions_find(current, table->name);
    if (found != NULL) {
        table->definition = found;
        return true;
    }
    error_record(err, ERROR_UNAVAILABLE, "table %s has just been dropped or renamed at the source",
                 table->name);
    return error_hint(err, "run load again");
}

/* Its creation would be passed over, and its rows with it. */
static bool check_none_new(const struct load *load, const struct definitions *current,
                           struct error *err)
{
    for (size_t i = 0; load->guard.is_logged && load->is_first && i < current->count; i++) {
        const char *name = current->items[i].table.name;
        if (source_setup_queue_of(load->group_state, name) != NULL &&
            definitions_find(&load->claimed, name) == NULL) {
            error_record(err, ERROR_UNAVAILABLE, "table %s has just been made at the source", name);
            return error_hint(err, "run load again");
        }
    }
    return true;
}

/* Capture may have followed a rename since the load was planned. */
static bool check_same_ignored(const struct load *load, struct error *err)
{
    struct group_state *now = group_state_load(load->control, load->group, err);
    bool ok = now != NULL &&
              (column_list_equal(&now->ignored_columns, &load->group_state->ignored_columns) ||
               error_set(err, ERROR_UNAVAILABLE, "ignore_columns has just changed"));
    group_state_free(now);
    return ok;
}

/* A column added between the plan and the snapshot would be left out of the copy, with values that
 * no later change brings. */
static bool redefine_tables(struct load *load, struct definitions *current, struct error *err)
{
    if (!source_list_tables(load->source, current, err)) {
        return false;
    }
    const struct column_list *ignored = &load->group_state->ignored_columns;
    bool ok = check_same_ignored(load, err) && check_none_new(load, current, err);
    if (ok && !column_check_tables(ignored, current, err)) {
        return false;
    }
    column_list_leave_out(ignored, current);
    for (size_t i = 0; ok && i < load->claimed.count; i++) {
        ok = load->tables[i].step != LOAD_COPY || redefine(&load->tables[i], current, err);
    }
    load->is_outdated = !ok;
    return ok;
}

static bool create_tables(struct load *load, lsn_t lsn, struct error *err)
{
    struct definitions due = load_due_definitions(load);
    struct control_lock *lock =
        phase_exclude_failover(load->control, load->group, load->timeout_ms, err);
    bool ok =
        lock != NULL &&
        schema_guard_create_tables(&load->guard, load->target, &load->source_url, &due, err) &&
        (!load->is_first ||
         schema_guard_begin_target(&load->guard, load->target, &load->claimed, lsn, err));
    control_unlock(lock);
    return ok;
}

/* With a sample from before the schema, a failover would have to guess at what is new in it. */
static bool sample_source(struct load *load, struct error *err)
{
    struct sampler sampler = {0};
    bool ok = !load->is_first || !load->guard.is_logged ||
              sampler_run(&sampler, site_client_of(load->control), load->source, load->group, err);
    sampler_free(&sampler);
    return ok;
}

static bool copy_tables(struct load *load, struct load_report *report, struct error *err)
{
    /* A receiver gets the copies as a transaction, at an LSN that it must not have had. */
    if (target_traits(&load->target_url).is_receiver && !source_advance(load->source, err)) {
        return false;
    }
    struct source_snapshot *snapshot = source_snapshot_new(load->source, err);
    if (snapshot == NULL) {
        return false;
    }
    size_t count = load_count(load, LOAD_COPY);
    report->lsn = source_snapshot_lsn(snapshot);
    log_info("group %s: copying %zu table%s as of LSN %s", load->group, count,
             count == 1 ? "" : "s", lsn_text(report->lsn).text);
    struct definitions current = {0};
    bool ok = redefine_tables(load, &current, err) && create_tables(load, report->lsn, err) &&
              CRASH_POINT("load.tables_created") && sample_source(load, err) &&
              (count == 0 || load_copy(load, snapshot, report, err)) &&
              CRASH_POINT("load.all_copied");
    source_snapshot_free(snapshot);
    arena_free(&current.arena);
    return ok;
}

/* The LSN up to which copies hold all that the queue's tables were sent. */
static lsn_t covered_lsn(const struct load *load, const struct table_copies *copies,
                         const char *queue)
{
    lsn_t lsn = LSN_MAX;
    for (size_t i = 0; i < load->claimed.count; i++) {
        if (text_equal(load->tables[i].queue, queue)) {
            const struct table_copy *copy = table_copies_find(copies, load->tables[i].name);
            bool counts = copy != NULL && load->tables[i].step != LOAD_LATER;
            lsn = lsn_min(lsn, counts ? copy->lsn : LSN_NONE);
        }
    }
    return lsn;
}

/* A target that was replaced or restored lacks messages that the queue has deleted, and would be
 * refused for ever. Copies of all the queue's tables make up for them. */
static bool bridge_gap(struct load *load, const struct queue_state *queue, lsn_t covered,
                       struct error *err)
{
    struct queue_info info;
    struct progress progress = {0};
    bool ok =
        stores_queue_info(load->control, load->group_state, queue, load->timeout_ms, &info, err) &&
        target_read_progress(load->target, queue->name, &progress, err);
    /* A follower goes on to delete what mcgsync says that the earlier target had. */
    lsn_t gone = ok ? lsn_max(info.deleted_lsn, lsn_min(queue->applied_lsn, covered)) : LSN_NONE;
    if (ok && applied_is_lost(queue, &progress, gone) && gone <= covered) {
        int64_t epoch = 0;
        progress_free(&progress);
        ok = target_claim(load->target, queue->name, &epoch, &progress, err) &&
             target_begin(load->target, queue->name, epoch, err) &&
             target_commit(load->target, &(struct progress){.watermark = gone}, err);
    }
    progress_free(&progress);
    return ok;
}

/* Whatever stopped a queue may be a change that a copy now holds. If not, it stops again. */
static bool restart_queues(struct load *load, const struct group_state *group, struct error *err)
{
    struct table_copies copies;
    bool ok = target_read_copies(load->target, &copies, err);
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        ok = !queue->loading ||
             (bridge_gap(load, queue, covered_lsn(load, &copies, queue->name), err) &&
              control_begin(load->control, load->group, SQL_WRITE, err) &&
              control_finish(load->control,
                             group_update_clear_stop(load->control, queue->name, err), false, err));
    }
    table_copies_free(&copies);
    return ok;
}

static bool store_schema(struct load *load, struct error *err)
{
    struct schema_facts known = {0};
    bool ok = schema_facts_update(&known, site_client_of(load->control), load->source, load->group,
                                  load->timeout_ms, err);
    schema_facts_forget(&known);
    return ok && CRASH_POINT("load.schema_stored");
}

/* It logs what the target still lacks. The load has succeeded whatever comes of that. */
static void audit(const struct load *load)
{
    struct error err = {0};
    if (!schema_audit_refresh(load->control, load->group, &err)) {
        log_error(&err);
    }
}

static bool finish(struct load *load, struct error *err)
{
    if (!load_drop_shadows(load, err) || !store_schema(load, err)) {
        return false;
    }
    /* A new table that only a glob claims does not make a load due, so it need not keep one so. */
    bool stays_due = load->group_state->load_due && load_count(load, LOAD_LATER) > 0;
    struct control_lock *lock =
        phase_exclude_failover(load->control, load->group, load->timeout_ms, err);
    struct group_state *group =
        lock != NULL ? group_state_load(load->control, load->group, err) : NULL;
    bool ok =
        group != NULL && restart_queues(load, group, err) && CRASH_POINT("load.queues_restarted") &&
        source_state_end_load(load->control, load->group,
                              stays_due ? LOAD_STAYS_DUE : load->group_state->load_requests, err) &&
        CRASH_POINT("load.ended");
    group_state_free(group);
    control_unlock(lock);
    if (ok) {
        audit(load);
    }
    return ok;
}

/* Large objects that cannot be copied keep the group marked, but not its tables from replicating.
 */
static bool copy_large_objects(struct load *load, bool is_all_there_is, struct error *err)
{
    bool is_whole = !is_all_there_is && load_count(load, LOAD_COPY) == load->claimed.count;
    const struct large_objects_options options = {
        .timeout_ms = load->timeout_ms,
        .compare_anyway = is_whole,
        .replace = is_whole && load->options->truncate,
    };
    if ((!is_whole && load->options->tables.count > 0) ||
        large_objects_copy(load->control, load->group_state, load->source, &options, err)) {
        return true;
    }
    if (is_all_there_is || error_is_transient(err)) {
        return false;
    }
    log_error(err);
    return true;
}

static bool begin_guard(struct load *load, struct error *err)
{
    load->guard = (struct schema_guard){load->control, load->source, .group = load->group};
    return schema_guard_begin(&load->guard, err);
}

static bool check_target_has_schema(struct load *load, struct error *err)
{
    bool is_ahead = false;
    if (!load->is_first &&
        !schema_guard_is_ahead(&load->guard, load->group_state, load->target, &is_ahead, err)) {
        return false;
    }
    if (!is_ahead) {
        return true;
    }
    load->is_outdated = load_catch_up(load, err);
    if (load->is_outdated) {
        error_record(err, ERROR_UNAVAILABLE, "the source's schema keeps changing");
        error_record_hint(err, "run load again when the migration has ended");
    }
    return false;
}

static bool carry_out(struct load *load, struct load_report *report, struct error *err)
{
    if (!group_state_refresh(load->control, &load->group_state, err) ||
        !phase_check_open(load->control, load->group, err) || !open_source(load, err) ||
        !load_plan(load, err)) {
        return false;
    }
    report->left_count = load_count(load, LOAD_LATER);
    bool copies = load_count(load, LOAD_COPY) > 0;
    if (!copies && !load->group_state->load_due) {
        return copy_large_objects(load, true, err);
    }
    if (!open_target(load, err) || !record_earlier_copies(load, err)) {
        return false;
    }
    if (copies) {
        return load_prepare(load, err) && begin_guard(load, err) &&
               check_target_has_schema(load, err) && copy_tables(load, report, err) &&
               copy_large_objects(load, false, err) && finish(load, err);
    }
    /* Tracking nothing more still lets go of tables that have left the source or the group. */
    return source_setup_set_up(site_client_of(load->control), load->source, load->group, err) &&
           source_setup_track(load->control, load->source, load->group, &(struct definitions){0},
                              err) &&
           begin_guard(load, err) &&
           (!load->guard.is_logged || !load->is_first || copy_tables(load, report, err)) &&
           copy_large_objects(load, false, err) && finish(load, err);
}

static void end_try(struct load *load)
{
    target_free(load->target);
    source_free(load->source);
    url_free(&load->source_url);
    url_free(&load->target_url);
    arena_free(&load->claimed.arena);
    arena_free(&load->arena);
    *load = (struct load){load->control, load->options, load->group,
                          .group_state = load->group_state, .is_repeat = true};
}

/* After a failure. */
static bool is_overtaken(const struct load *load)
{
    int64_t stamp = 0;
    struct error unknown;
    return load->guard.is_logged &&
           (load->is_outdated ||
            (source_stamp(load->source, &stamp, &unknown) && stamp != load->guard.stamp));
}

static bool carry_out_beside_migrations(struct load *load, struct load_report *report,
                                        struct error *err)
{
    bool ok = false;
    bool goes_on = true;
    for (int tries = 1; goes_on; tries++) {
        ok = carry_out(load, report, err);
        goes_on = !ok && tries < MOST_TRIES && is_overtaken(load);
        if (goes_on) {
            log_info("group %s: the source's schema has changed, so the load is planned anew",
                     load->group);
        }
        end_try(load);
    }
    return ok;
}

/* For status, which shows it only while a load is due. */
static void leave_word(struct control *control, const char *group, const struct error *cause)
{
    struct error err = {0};
    if (!source_state_report_load(control, group, cause, &err)) {
        log_error(&err);
    }
}

bool load_run(struct control *control, const struct load_options *options,
              struct load_report *report, struct error *err)
{
    *report = (struct load_report){0};
    struct load load = {
        .control = control,
        .options = options,
        .group = options->group,
        .group_state = group_state_load_group(control, options->group, err),
    };
    bool ok = load.group_state != NULL;
    report->is_streamed = ok && source_state_only_streams(control, load.group_state);
    ok = ok &&
         (!report->is_streamed || streamed_load_begin(control, load.group_state, options, err));
    struct control_lock *lock = ok ? take_loader_lock(control, load.group, err) : NULL;
    int64_t start_us = clock_monotonic_us();
    ok =
        lock != NULL && (report->is_streamed ? streamed_load_await(control, load.group, report, err)
                                             : carry_out_beside_migrations(&load, report, err));
    report->seconds = (double)(clock_monotonic_us() - start_us) / (double)US_PER_SECOND;
    if (ok) {
        failover_record_report(control, load.group);
    }
    if (lock != NULL) {
        leave_word(control, load.group, ok ? NULL : err);
        ok = ok || error_wrap(err, "cannot load %s", load.group);
    }
    group_state_free(load.group_state);
    control_unlock(lock);
    return ok;
}
