#include "ops/modify/modify.h"

#include "base/crash.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "coordinator/failover_record.h"
#include "coordinator/rules/table_list.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/moves.h"
#include "coordinator/store/registry.h"
#include "coordinator/store/source_state.h"
#include "ops/common/ignored_columns.h"
#include "ops/common/ignored_tables.h"
#include "ops/common/location_check.h"
#include "ops/common/new_tables.h"
#include "ops/common/quiesce.h"
#include "ops/common/source_cleanup.h"
#include "ops/modify/modification.h"
#include "ops/modify/skip.h"
#include "ops/modify/upto.h"
#include "ops/reopen/reopen.h"

#include <stdlib.h>

struct skip {
    const char *queue;
    lsn_t lsn;
};

struct job {
    struct control *control;
    const char *name;
    const char *group;
    const struct group_state *group_state; /* From before the change. */
    int timeout_ms;
    struct modification change;
    struct applyupto upto;
    char *target; /* As stored. */
    char *source;
    bool had_source;
    lsn_t routing_lsn; /* At which the queues end, if their tables change. */
    bool claims_new_tables;
    struct skip *skips;
    size_t skip_count;
    size_t skip_capacity;
};

static bool prepare_urls(struct job *job, struct error *err)
{
    const char *target = job->change.target;
    const char *source = job->change.source;
    if (target != NULL) {
        if (!location_check_target(target, control_url(job->control), err)) {
            return false;
        }
        job->target = control_to_stored(job->control, target, err);
        if (job->target == NULL) {
            return false;
        }
    }
    if (source == NULL || text_equal(source, "none")) {
        return true;
    }
    job->source =
        location_check_source(source, err) ? control_to_stored(job->control, source, err) : NULL;
    return job->source != NULL;
}

static bool write_routes(const struct job *job, struct error *err)
{
    const struct modification *change = &job->change;
    return change->route_count == 0 || (quiesce_check_open(job->control, job->group, err) &&
                                        moves_reroute(job->control, job->name, change->routes,
                                                      change->route_count, job->routing_lsn, err));
}

static bool sets(const struct modification *change, const char *key)
{
    for (size_t i = 0; i < change->setting_count; i++) {
        if (text_equal(change->settings[i].key, key)) {
            return true;
        }
    }
    return false;
}

/* A load that is due looks again, since it may have stopped at a table that is ignored now. */
static bool ignoring_needs_load(const struct job *job)
{
    const struct group_state *group = job->group_state;
    for (size_t i = 0; i < job->change.setting_count; i++) {
        const struct assignment *setting = &job->change.settings[i];
        if (text_equal(setting->key, "ignore_tables")) {
            return group->load_due ||
                   !table_list_keeps(group->settings.ignore_tables, setting->value);
        }
    }
    return false;
}

/* A new URL for a source that the group already has brings no new tables. */
static bool may_add_tables(const struct job *job)
{
    return job->claims_new_tables || ignoring_needs_load(job) ||
           (job->source != NULL && !job->had_source);
}

static bool adds_routes(const struct modification *change)
{
    bool adds = false;
    for (size_t i = 0; i < change->route_count; i++) {
        adds |= change->routes[i].add;
    }
    return adds;
}

/* Otherwise one of two commands that edit a list at once would undo the other. */
static bool check_lists_stand(const struct job *job, struct error *err)
{
    struct group_state *now = group_state_load(job->control, job->group, err);
    bool ok = now != NULL;
    for (size_t i = 0; ok && i < job->change.setting_count; i++) {
        const char *key = job->change.settings[i].key;
        char *read = settings_get(&job->group_state->settings, key);
        char *stored = settings_get(&now->settings, key);
        if (settings_is_list(key) && !text_equal(read, stored)) {
            error_record(err, ERROR_HELD, "another command has just changed %s", key);
            ok = error_hint(err, "nothing was changed; try again");
        }
        free(read);
        free(stored);
    }
    group_state_free(now);
    return ok;
}

static bool write_rows(const struct job *job, struct error *err)
{
    struct control *control = job->control;
    const struct modification *change = &job->change;
    bool ok =
        (!change->edits_lists || check_lists_stand(job, err)) &&
        group_update_settings(control, job->name, change->settings, change->setting_count, err);
    if (ok && job->target != NULL) {
        ok = location_check_unshared(control, job->group, job->target, false, err) &&
             group_update_target(control, job->group, job->target, err) &&
             registry_note_target(control, job->group, job->target, err);
    }
    if (ok && change->source != NULL) {
        ok = group_update_source(control, job->group, job->source, err);
    }
    if (ok && (change->pause || change->resume)) {
        ok = group_update_paused(control, job->name, change->pause, err);
    }
    if (ok && change->applyupto != LSN_NONE) {
        ok = group_update_applyupto(control, job->group, &job->upto, err);
    }
    for (size_t i = 0; ok && i < job->skip_count; i++) {
        ok = group_update_skip(control, job->skips[i].queue, job->skips[i].lsn, err);
    }
    /* A tie that is stored already must not keep an operator from pausing, or from undoing it. */
    bool may_clash = adds_routes(change) || may_add_tables(job) || job->target != NULL;
    return ok && write_routes(job, err) &&
           (!may_clash || registry_check_routes(control, job->group, err)) &&
           source_state_reroute(control, job->group, may_add_tables(job), err);
}

/* Finds what is wrong with the change before the group is held up for it. */
static bool rehearse(const struct job *job, struct error *err)
{
    if (!control_begin(job->control, job->group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = write_rows(job, err);
    control_finish(job->control, false, false, err);
    return ok;
}

static bool commit(const struct job *job, struct error *err)
{
    int64_t generation = 0;
    if (!control_begin(job->control, job->group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = write_rows(job, err) && generation_raise(job->control, job->group, &generation, err);
    return control_finish(job->control, ok, true, err) && CRASH_POINT("modify.stored");
}

static bool sets_applyupto(const struct modification *change)
{
    return change->applyupto_time_us != 0 ||
           (change->applyupto != LSN_NONE && change->applyupto != LSN_MAX);
}

static bool plan_skip(struct job *job, const struct group_state *group, lsn_t lsn,
                      struct error *err)
{
    size_t before = job->skip_count;
    for (size_t i = 0; i < group->queue_count; i++) {
        const char *queue = group->queues[i].name;
        bool possible = false;
        if ((text_equal(job->name, job->group) || text_equal(job->name, queue)) &&
            !skip_is_possible(job->control, queue, lsn, job->timeout_ms, &possible, err)) {
            return false;
        }
        if (possible) {
            job->skips =
                mem_grow(job->skips, &job->skip_capacity, job->skip_count + 1, sizeof *job->skips);
            job->skips[job->skip_count++] =
                (struct skip){arena_strdup(&job->change.arena, queue), lsn};
        }
    }
    if (job->skip_count > before) {
        return true;
    }
    error_set(err, ERROR_INPUT, "LSN %s is already applied, so it cannot be skipped",
              lsn_text(lsn).text);
    return error_hint(err, "to see what is still to be applied, run: lockstep browse QUEUE");
}

/* The change is stored before the hold ends, so nothing is enqueued or dispatched, as the case may
 * be, between checking and storing. */
static bool commit_under_hold(struct job *job, struct error *err)
{
    const struct modification *change = &job->change;
    struct hold *hold =
        change->route_count > 0
            ? quiesce_take(job->control, job->group, "modify", job->timeout_ms, &job->routing_lsn,
                           err)
            : hold_take(job->control, job->group, HOLD_FROZEN, "modify", job->timeout_ms, err);
    if (hold == NULL) {
        return false;
    }
    struct group_state *group = group_state_load(job->control, job->group, err);
    bool ok = group != NULL &&
              (!sets_applyupto(change) || upto_plan(job->control, hold, group, &job->upto, err));
    for (size_t i = 0; ok && i < change->skip_count; i++) {
        ok = plan_skip(job, group, change->skips[i], err);
    }
    ok = ok && (change->route_count == 0 ||
                new_tables_find(job->control, job->group, change->routes, change->route_count,
                                &job->claims_new_tables, err));
    ok = ok && commit(job, err) && CRASH_POINT("modify.stored_under_hold");
    group_state_free(group);
    hold_release(hold);
    return ok;
}

static bool check_ignored(const struct job *job, struct error *err)
{
    const struct modification *change = &job->change;
    const struct group_state *group = job->group_state;
    for (size_t i = 0; i < change->route_count; i++) {
        if (change->routes[i].add &&
            !ignored_tables_check_claim(&group->routes, change->routes[i].pattern, err)) {
            return false;
        }
    }
    for (size_t i = 0; i < change->setting_count; i++) {
        if (text_equal(change->settings[i].key, "ignore_columns") &&
            !ignored_columns_check(job->control, group,
                                   change->source != NULL ? job->source : group->source,
                                   change->settings[i].value, err)) {
            return false;
        }
    }
    for (size_t i = 0; i < change->setting_count; i++) {
        if (text_equal(change->settings[i].key, "ignore_tables")) {
            return ignored_tables_check(
                job->control, group, change->source != NULL ? job->source : group->source,
                change->settings[i].value, group->settings.ignore_tables, err);
        }
    }
    return true;
}

static bool carry_out(struct job *job, struct error *err)
{
    const struct modification *change = &job->change;
    if (change->purge || change->reopen || change->trust) {
        return (!change->purge || reopen_purge(job->control, job->name, err)) &&
               (!change->reopen || reopen_group(job->control, job->group, err)) &&
               (!change->trust || reopen_trust(job->control, job->group, err));
    }
    job->upto = (struct applyupto){.lsn = change->applyupto, .time_us = change->applyupto_time_us};
    if (!prepare_urls(job, err) || !check_ignored(job, err)) {
        return false;
    }
    if (change->route_count > 0 || change->skip_count > 0 || sets_applyupto(change)) {
        return rehearse(job, err) && commit_under_hold(job, err);
    }
    return commit(job, err);
}

static bool concerns_failover(const struct modification *change)
{
    return change->route_count > 0 || change->source != NULL || sets(change, "ignore_tables") ||
           sets(change, "ignore_objects") || sets(change, "ignore_columns") ||
           sets(change, "sequence_gap");
}

static bool await_processes(const struct job *job, struct error *err)
{
    struct group_state *group = group_state_load(job->control, job->group, err);
    bool ok = group != NULL && generation_await(job->control, job->group, ROLE_APPLIER,
                                                group->generation, job->timeout_ms, err);
    /* Changes to a queue's tables need no such wait: producers are held until those are stored. */
    if (ok && (sets(&job->change, "ignore_tables") || sets(&job->change, "ignore_columns"))) {
        ok = generation_await(job->control, job->group, ROLE_PRODUCER, group->generation,
                              job->timeout_ms, err);
    }
    group_state_free(group);
    if (!ok) {
        error_wrap(err, "the change to %s is stored, but some processes are not using it yet",
                   job->name);
        return error_hint(err,
                          "there is no need to repeat it; to see what is running, "
                          "run: lockstep status %s",
                          job->group);
    }
    return true;
}

static void add_applyupto(struct buf *line, const struct applyupto *upto)
{
    if (upto->time_us != 0 && upto->lsn != LSN_MAX) {
        buf_add_format(line, " applyupto=%s (LSN %s),", timestamp_iso(upto->time_us).text,
                       lsn_text(upto->lsn).text);
    } else if (upto->time_us != 0) {
        buf_add_format(line, " applyupto=%s (its LSN is not known yet),",
                       timestamp_iso(upto->time_us).text);
    } else if (upto->lsn != LSN_MAX) {
        buf_add_format(line, " applyupto=%s,", lsn_text(upto->lsn).text);
    } else {
        buf_add_text(line, " applyupto=none,");
    }
}

static void add_url(struct buf *line, const char *key, const char *given)
{
    if (given != NULL) {
        char *shown = url_redact(given);
        buf_add_format(line, " %s=%s,", key, shown);
        free(shown);
    }
}

static void summarize(const struct job *job, struct buf *line)
{
    const struct modification *change = &job->change;
    buf_add_format(line, "%s %s:", text_equal(job->name, job->group) ? "group" : "queue",
                   job->name);
    for (size_t i = 0; i < change->setting_count; i++) {
        const char *value = change->settings[i].value;
        buf_add_format(line, " %s=%s,", change->settings[i].key, value ? value : "default");
    }
    add_url(line, "target", change->target);
    add_url(line, "source", change->source);
    for (size_t i = 0; i < change->route_count; i++) {
        buf_add_format(line, " tables%c=%s,", change->routes[i].add ? '+' : '-',
                       change->routes[i].pattern);
    }
    if (change->applyupto != LSN_NONE) {
        add_applyupto(line, &job->upto);
    }
    for (size_t i = 0; i < job->skip_count; i++) {
        buf_add_format(line, " %s will skip LSN %s,", job->skips[i].queue,
                       lsn_text(job->skips[i].lsn).text);
    }
    buf_add_text(line, change->pause ? " paused," : "");
    buf_add_text(line, change->resume ? " resumed," : "");
    buf_add_text(line, change->purge ? " stranded transactions purged," : "");
    buf_add_text(line, change->reopen ? " reopened," : "");
    buf_add_text(line, change->trust ? " trusted," : "");
    line->size--;
    if (sets(change, "ignore_columns") && job->group_state->loaded_once) {
        buf_add_text(line, "; the target keeps what it holds of a newly listed column, and lacks "
                           "one that has left the list, until its table is loaded again");
    }
    if (job->claims_new_tables) {
        buf_add_format(line,
                       "; a new table is replicated once it is loaded, by lockstep run or with: "
                       "lockstep load %s",
                       job->group);
    }
}

bool modify(struct control *control, const char *name, const char *const *words, size_t count,
            int timeout_ms, struct buf *summary, struct error *err)
{
    struct group_state *group = group_state_load(control, name, err);
    if (group == NULL) {
        return false;
    }
    struct job job = {
        .control = control,
        .name = name,
        .group = group->name,
        .group_state = group,
        .timeout_ms = timeout_ms,
        .had_source = group->source != NULL,
    };
    bool ok =
        modification_parse(&job.change, group, name, words, count, err) && carry_out(&job, err);
    if (ok && concerns_failover(&job.change)) {
        failover_record_report(control, job.group);
    }
    ok = ok ? await_processes(&job, err) : error_wrap(err, "cannot modify %s", name);
    if (ok) {
        summarize(&job, summary);
    }
    if (ok && text_equal(job.change.source, "none") && job.had_source &&
        group->source_identity != NULL) {
        remove_source_log_steps(control, group);
    }
    free(job.skips);
    free(job.target);
    free(job.source);
    modification_free(&job.change);
    group_state_free(group);
    return ok;
}
