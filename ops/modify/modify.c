#include "ops/modify/modify.h"

#include "base/crash.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/failover_record.h"
#include "coordinator/store/generation.h"
#include "ops/common/ignored_columns.h"
#include "ops/common/ignored_tables.h"
#include "ops/common/location_check.h"
#include "ops/common/new_tables.h"
#include "ops/common/quiesce.h"
#include "ops/common/source_cleanup.h"
#include "ops/modify/job.h"
#include "ops/modify/skip.h"
#include "ops/modify/upto.h"
#include "ops/reopen/reopen.h"

#include <stdlib.h>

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
    ok = ok && job_commit(job, err) && CRASH_POINT("modify.stored_under_hold");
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
    const char *source = change->source != NULL ? job->source : group->source;
    bool ok = true;
    for (size_t i = 0; ok && i < change->setting_count; i++) {
        const struct assignment *setting = &change->settings[i];
        if (text_equal(setting->key, "ignore_columns")) {
            ok = ignored_columns_check(job->control, group, source, setting->value, err);
        } else if (text_equal(setting->key, "ignore_tables")) {
            ok = ignored_tables_check(job->control, group, source, setting->value,
                                      group->settings.ignore_tables, err);
        }
    }
    return ok;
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
        return job_rehearse(job, err) && commit_under_hold(job, err);
    }
    return job_commit(job, err);
}

static bool concerns_failover(const struct modification *change)
{
    return change->route_count > 0 || change->source != NULL ||
           modification_sets(change, "ignore_tables") ||
           modification_sets(change, "ignore_objects") ||
           modification_sets(change, "ignore_columns") || modification_sets(change, "sequence_gap");
}

static bool await_processes(const struct job *job, struct error *err)
{
    struct group_state *group = group_state_load(job->control, job->group, err);
    bool ok = group != NULL && generation_await(job->control, job->group, ROLE_APPLIER,
                                                group->generation, job->timeout_ms, err);
    /* Changes to a queue's tables need no such wait: producers are held until those are stored. */
    if (ok && (modification_sets(&job->change, "ignore_tables") ||
               modification_sets(&job->change, "ignore_columns"))) {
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
        job_summarize(&job, summary);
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
