#include "ops/load/streamed.h"

#include "base/crash.h"
#include "base/deadline.h"
#include "base/log.h"
#include "capture/source_setup.h"
#include "coordinator/rules/applied.h"
#include "coordinator/store/phase.h"
#include "coordinator/store/source_state.h"
#include "coordinator/stores.h"
#include "ops/common/missing_processes.h"
#include "targets/loading.h"

enum {
    TIMEOUT_MS = 5000,
    STOPPED_FOR_MS = 3000, /* A capture that has just been started has not cleared its error. */
};

struct streamed_load {
    struct control *control;
    struct group_state *group;
    struct source_state state;
    struct deadline stop_counts_at;
};

static const char *find_left_out(const struct group_state *group, const struct source_state *state)
{
    for (size_t i = 0; i < state->table_count; i++) {
        const struct source_state_table *table = &state->tables[i];
        if (!table->loaded && group_state_queue_of(group, table->name) != NULL) {
            return table->name;
        }
    }
    return NULL;
}

/* The snapshot that was loaded before cannot serve again. A source that this host cannot reach is
 * left for capture to judge. */
static bool check_is_another(struct control *control, const struct group_state *group,
                             const struct source_state *state, struct error *err)
{
    bool has_snapshot = false;
    for (size_t i = 0; i < state->slot_count; i++) {
        has_snapshot |= state->slots[i].first_lsn != LSN_NONE;
    }
    if (!has_snapshot || group->source_identity == NULL) {
        return true;
    }
    struct error other;
    struct source *source = source_setup_open_briefly(control, group, TIMEOUT_MS, &other);
    bool is_same = source != NULL && source_setup_check_identity(source, group, &other);
    source_free(source);
    if (is_same) {
        error_record(err, ERROR_INPUT,
                     "the snapshot of this source is already captured, and is too old to replace "
                     "the rows of group %s",
                     group->name);
    }
    return !is_same || source_hint_new_snapshot(group->name, err);
}

/* The load is due by now, so the group does not pass for consistent until the rows are replaced. */
static bool clear_target_marks(struct control *control, const struct group_state *group,
                               struct error *err)
{
    struct target *target = stores_open_target(control, group, false, TIMEOUT_MS, err);
    bool ok = target != NULL && target_trust(target, err);
    target_free(target);
    return ok;
}

bool streamed_load_begin(struct control *control, const struct group_state *group,
                         const struct load_options *options, struct error *err)
{
    if (options->tables.count > 0) {
        return source_state_check_readable(control, group, "a load of single tables", err);
    }
    if (!options->truncate) {
        return true;
    }
    struct source_state state = {0};
    struct control_lock *lock = phase_exclude_failover(control, group->name, TIMEOUT_MS, err);
    bool ok = lock != NULL && phase_check_open(control, group->name, err) &&
              source_state_read(control, group->name, &state, err);
    bool is_repeat = group->load_due && state.replaces_rows && find_left_out(group, &state) == NULL;
    ok = ok && (is_repeat || check_is_another(control, group, &state, err)) &&
         source_state_restart_stream(control, group->name, is_repeat, err) &&
         CRASH_POINT("stream.restarted") && clear_target_marks(control, group, err);
    control_unlock(lock);
    source_state_free(&state);
    return ok;
}

/* LSN_NONE until a capture has the first transaction in its queues, and its tables on record. */
static lsn_t find_first_lsn(const struct source_state *state)
{
    lsn_t lsn = LSN_NONE;
    for (size_t i = 0; i < state->slot_count; i++) {
        const struct source_state_slot *slot = &state->slots[i];
        lsn = slot->position != NULL ? lsn_max(lsn, slot->first_lsn) : lsn;
    }
    return lsn;
}

static bool check_captures(struct streamed_load *load, struct error *err)
{
    for (size_t i = 0; i < load->state.slot_count; i++) {
        const struct source_state_slot *slot = &load->state.slots[i];
        if (slot->stopped && deadline_has_passed(&load->stop_counts_at)) {
            error_record(err, ERROR_INCONSISTENT, "capture has stopped: %s", slot->last_error);
            return error_hint(err, "%s", slot->last_hint != NULL ? slot->last_hint : "");
        }
        if (slot->stopped) {
            return true;
        }
    }
    load->stop_counts_at = deadline_in(STOPPED_FOR_MS);
    return true;
}

static bool check_queues(const struct group_state *group, struct error *err)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        if (queue->stopped && queue->last_error != NULL) {
            error_record(err, ERROR_INCONSISTENT, "queue %s has stopped: %s", queue->name,
                         queue->last_error);
            return error_hint(err, "%s", queue->last_hint != NULL ? queue->last_hint : "");
        }
    }
    return true;
}

/* A row that the snapshot does not replace would stay for ever. Queues that have applied something
 * are those of a control store that was rebuilt. */
static bool check_target_empty(const struct streamed_load *load, struct error *err)
{
    const struct group_state *group = load->group;
    struct target *target = stores_open_target(load->control, group, false, TIMEOUT_MS, err);
    bool ok = target != NULL;
    for (size_t i = 0; ok && i < load->state.table_count; i++) {
        const char *table = load->state.tables[i].name;
        const struct queue_state *queue = group_state_queue_of(group, table);
        struct progress progress = {0};
        bool has_rows = false;
        ok = queue == NULL ||
             (target_read_progress(target, queue->name, &progress, err) &&
              (progress.watermark != LSN_NONE || target_has_rows(target, table, &has_rows, err)));
        progress_free(&progress);
        if (has_rows) {
            error_record(err, ERROR_INPUT, "table %s already has rows at the target", table);
            ok = error_hint(err, "delete them there, then run: lockstep load %s", group->name);
        }
    }
    target_free(target);
    return ok;
}

static bool is_applied(const struct group_state *group, lsn_t lsn)
{
    bool all = true;
    for (size_t i = 0; i < group->queue_count; i++) {
        all = all && applied_as_published(&group->queues[i]) >= lsn;
    }
    return all;
}

/* The group is read first: a restart after that changes `load_requests`, so the load stays due. */
static bool advance(struct streamed_load *load, struct load_report *report, struct error *err)
{
    const struct group_state *group = load->group;
    if (!phase_check_open(load->control, group->name, err) ||
        !source_state_read(load->control, group->name, &load->state, err)) {
        return false;
    }
    const char *left_out = find_left_out(group, &load->state);
    if (left_out != NULL) {
        return source_state_refuse_left_out(group->name, left_out, err);
    }
    lsn_t lsn = find_first_lsn(&load->state);
    if (!group->loaded_once && (lsn != LSN_NONE || load->state.replaces_rows)) {
        return (load->state.replaces_rows || check_target_empty(load, err)) &&
               source_state_admit_stream(load->control, group->name, err) &&
               CRASH_POINT("stream.admitted");
    }
    if (lsn == LSN_NONE || !is_applied(group, lsn)) {
        return lsn != LSN_NONE ? check_queues(group, err) : check_captures(load, err);
    }
    report->lsn = lsn;
    return source_state_end_load(load->control, group->name, group->load_requests, err);
}

bool streamed_load_await(struct control *control, const char *group, struct load_report *report,
                         struct error *err)
{
    struct streamed_load load = {control, group_state_load(control, group, err),
                                 .stop_counts_at = deadline_in(STOPPED_FOR_MS)};
    struct missing_processes missing = {0};
    struct deadline pace = deadline_in(-1);
    bool is_supervised = false;
    bool ok = load.group != NULL &&
              control_is_locked(control, ROLE_SUPERVISOR, group, &is_supervised, err) &&
              (is_supervised || missing_processes_find(&missing, control, load.group, err));
    if (ok && load.group->load_due) {
        log_info("group %s: waiting for its source's snapshot to arrive and be applied", group);
    }
    while (ok && load.group->load_due) {
        missing_processes_run(&missing, control);
        ok = advance(&load, report, err) && deadline_sleep(&pace) &&
             group_state_refresh(control, &load.group, err);
    }
    missing_processes_stop(&missing);
    source_state_free(&load.state);
    group_state_free(load.group);
    return ok;
}
