/* Why a load is consistent: the source logs a table's changes from before the snapshot on, the copy
 * holds exactly those at or below the snapshot's LSN, and that LSN commits with the rows. The
 * table's queue applies nothing meanwhile, and afterwards drops what the copy already holds. So
 * tables copied at different LSNs agree once the group has reached the highest. */
#include "ops/load/state.h"
#include "ops/load/streamed.h"

#include "base/clock.h"
#include "base/log.h"
#include "coordinator/failover_record.h"
#include "coordinator/store/phase.h"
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
        return load_copy_large_objects(load, true, err);
    }
    if (!open_target(load, err) || !record_earlier_copies(load, err)) {
        return false;
    }
    if (copies) {
        return load_prepare(load, err) && begin_guard(load, err) &&
               check_target_has_schema(load, err) && load_copy_tables(load, report, err) &&
               load_copy_large_objects(load, false, err) && load_finish(load, err);
    }
    /* Tracking nothing more still lets go of tables that have left the source or the group. */
    return source_setup_set_up(site_client_of(load->control), load->source, load->group, err) &&
           source_setup_track(load->control, load->source, load->group, &(struct definitions){0},
                              err) &&
           begin_guard(load, err) &&
           (!load->guard.is_logged || !load->is_first || load_copy_tables(load, report, err)) &&
           load_copy_large_objects(load, false, err) && load_finish(load, err);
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
