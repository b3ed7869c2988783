/* Everything here comes before the group is closed, so a failure needs no undoing. */
#include "ops/switchover/state.h"

#include "base/deadline.h"
#include "base/stop.h"
#include "capture/drift_watch.h"
#include "coordinator/rules/obstacle.h"
#include "coordinator/schema_audit.h"
#include "coordinator/store/differences.h"
#include "ops/common/large_objects.h"
#include "ops/common/live_audit.h"
#include "ops/common/missing_processes.h"
#include "ops/wait/wait.h"

#include <stdlib.h>

enum {
    LOOK_INTERVAL_MS = 250
};

bool catch_up_check_group(const struct group_state *group, struct error *err)
{
    struct obstacle obstacle;
    if (!obstacle_find_for_switchover(group, &obstacle)) {
        return true;
    }
    *err = obstacle.why;
    err->kind = ERROR_INCONSISTENT;
    return false;
}

/* The slot that is furthest behind stands at or below any point that the group can fail over to. */
static const char *find_last_slot(struct switchover *run, const struct source_state *state,
                                  struct error *err)
{
    const char *last = NULL;
    lsn_t lowest = LSN_MAX;
    for (size_t i = 0; i < state->slot_count; i++) {
        struct source_slot slot = {0};
        if (state->slots[i].made &&
            !source_read_slot(run->source, state->slots[i].name, &slot, err)) {
            return NULL;
        }
        if (slot.exists && slot.confirmed_lsn < lowest) {
            lowest = slot.confirmed_lsn;
            last = state->slots[i].name;
        }
    }
    if (last == NULL) {
        error_record(err, ERROR_INCONSISTENT, "it has no slot at the source");
        error_record_hint(err, "run: lockstep verify %s --repair", run->group_state->name);
    }
    return last;
}

bool catch_up_copy_large_objects(struct switchover *run, bool is_caught_up, struct error *err)
{
    /* A session reports its writes late, so the last look does not go by those reports. */
    bool is_closed = run->group_state->phase != GROUP_OPEN;
    const struct large_objects_options options = {
        .timeout_ms = run->options->timeout_ms,
        .compare_anyway = is_closed,
        .is_switchover = true,
        .is_quiet = is_caught_up || is_closed,
    };
    return large_objects_copy(run->control, run->group_state, run->source, &options, err);
}

static bool check_schema(struct switchover *run, enum live_audit_lag lag, struct error *err)
{
    struct facts differences = {0};
    bool ok = live_audit(run->control, run->group_state, run->source, lag, run->options->timeout_ms,
                         &differences, err);
    char *named = differences_summary(&differences);
    if (ok && named != NULL) {
        error_record(err, ERROR_INCONSISTENT, "the schemas differ: %s", named);
        ok = error_hint(err, SCHEMA_AUDIT_ADVICE);
    }
    free(named);
    facts_free(&differences);
    return ok;
}

/* A watcher's first look marks the group diverged if a table has changed without being logged. */
static bool audit(struct switchover *run, const char *slot, struct error *err)
{
    const struct drift_watch_options options = {site_client_of(run->control), run->options->group,
                                                slot};
    struct drift_watch *watch = drift_watch_start(&options, err);
    drift_watch_stop(watch);
    return watch != NULL && group_state_refresh(run->control, &run->group_state, err) &&
           (run->group_state->diverged != NULL || (catch_up_copy_large_objects(run, false, err) &&
                                                   check_schema(run, LIVE_AUDIT_MAY_LAG, err)));
}

bool catch_up_open_source(struct switchover *run, struct error *err)
{
    struct source_state state = {0};
    run->source = source_setup_open(run->control, run->group_state, err);
    bool ok = run->source != NULL &&
              source_setup_check_identity(run->source, run->group_state, err) &&
              source_setup_check_slots(run->control, run->source, run->group_state->name, err) &&
              source_state_read(run->control, run->group_state->name, &state, err);
    const char *slot = ok ? find_last_slot(run, &state, err) : NULL;
    ok = slot != NULL && source_pin_log(run->source, slot, err) && audit(run, slot, err);
    source_state_free(&state);
    return ok;
}

static bool check_quiet(struct switchover *run, lsn_t since_lsn, struct error *err)
{
    char *found = NULL;
    bool ok = source_find_writes(run->source, &run->group_state->routes, since_lsn, &found, err);
    if (ok && found != NULL) {
        error_record(err, ERROR_INCONSISTENT, "the source's tables are still being written: %s",
                     found);
        ok = error_hint(err, "stop the application's writes and end its transactions, then try "
                             "again; replication continues meanwhile");
    }
    free(found);
    return ok;
}

static bool catch_up(struct switchover *run, const struct missing_processes *missing, lsn_t lsn,
                     struct error *err)
{
    struct deadline deadline = deadline_in(run->options->timeout_ms);
    for (;;) {
        missing_processes_run(missing, run->control);
        if (wait_applied(run->control, run->options->group, &lsn, LOOK_INTERVAL_MS, err)) {
            return true;
        }
        if (err->kind != ERROR_TIMEOUT || deadline_has_passed(&deadline) ||
            !group_state_refresh(run->control, &run->group_state, err) ||
            !catch_up_check_group(run->group_state, err) || !check_quiet(run, lsn, err)) {
            return false;
        }
    }
}

bool catch_up_await(struct switchover *run, struct error *err)
{
    lsn_t lsn = LSN_NONE;
    if (!source_current_lsn(run->source, &lsn, err) || !check_quiet(run, lsn, err)) {
        return false;
    }
    (void)stop_wait(-1, run->options->quiet_ms);
    struct missing_processes missing = {0};
    bool ok = check_quiet(run, lsn, err) &&
              missing_processes_find(&missing, run->control, run->group_state, err) &&
              catch_up(run, &missing, lsn, err);
    missing_processes_stop(&missing);
    return ok && group_state_refresh(run->control, &run->group_state, err) &&
           catch_up_check_group(run->group_state, err) &&
           catch_up_copy_large_objects(run, true, err) &&
           check_schema(run, LIVE_AUDIT_CAUGHT_UP, err) && check_quiet(run, lsn, err);
}
