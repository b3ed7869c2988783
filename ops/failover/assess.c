/* Finds the point that a failover can reach, and what lies above it. */
#include "ops/failover/steps.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/stores.h"

#include <errno.h>
#include <unistd.h>

static bool is_left_out(const struct failover_options *options, const char *queue)
{
    return text_is_among(queue, options->without, options->without_count);
}

static bool check_options(const struct failover_options *options, const struct group_state *group,
                          struct error *err)
{
    for (size_t i = 0; i < options->without_count; i++) {
        if (group_state_queue(group, options->without[i]) == NULL) {
            error_record(err, ERROR_INPUT, "group %s has no queue %s", group->name,
                         options->without[i]);
            return error_hint(err, "see its queues with: lockstep status %s", group->name);
        }
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        if (!is_left_out(options, group->queues[i].name)) {
            return true;
        }
    }
    error_record(err, ERROR_INPUT, "group %s has no queue%s to take a failover LSN from",
                 group->name, group->queue_count > 0 ? " left" : "");
    return error_hint(err, "a failover needs at least one queue that is not left out");
}

/* Whether a store's fault lies with this process: it lacks the URL, the right to the file, a usable
 * setting for a server, or knowledge of a newer format. A file of something else is a lost queue.
 */
static bool is_out_of_reach(const struct failover *run, size_t index)
{
    const struct group_scan_store *store = &run->scan->stores[index];
    struct url url = {0};
    struct error unknown;
    if (!control_resolve(run->control, run->group_state->queues[index].store, &url, &unknown)) {
        return true;
    }
    bool is_out = store->queue == NULL && url_is_file(&url)
                      ? access(url.location, R_OK) != 0 && errno == EACCES
                      : store->fault.kind == ERROR_INPUT;
    url_free(&url);
    return is_out;
}

/* Counting a queue as lost when it is only busy or out of reach would give up transactions for
 * good. */
static bool check_may_be_lost(const struct failover *run, size_t index, struct error *err)
{
    const struct queue_state *queue = &run->group_state->queues[index];
    const struct group_scan_store *store = &run->scan->stores[index];
    if (store->fault.kind == ERROR_NONE || is_left_out(run->options, queue->name)) {
        return true;
    }
    const char *way_on = NULL;
    enum error_kind kind = store->fault.kind;
    if (error_is_transient(&store->fault)) {
        way_on = "run failover again,";
    } else if (store->queue == NULL && stores_is_elsewhere(run->control, queue)) {
        kind = ERROR_FAILED;
        way_on = "its applier is running: run failover where every store can be opened, or if the "
                 "store is lost, stop that applier;";
    } else if (is_out_of_reach(run, index)) {
        way_on = "put that right and run failover again,";
    }
    return way_on == NULL || error_set(err, kind, "%s", store->fault.message) ||
           error_hint(err, "%s or leave the queue out with --without %s", way_on, queue->name);
}

/* The first barrier that a queue which is left out lacks, or with --before-ddl has stopped at. */
static lsn_t find_impassable(const struct failover *run, size_t index)
{
    const struct queue_state *queue = &run->group_state->queues[index];
    const struct verdict_queue *facts = &run->scan->facts[index];
    if (run->options->before_ddl && facts->has_refused_barrier) {
        return queue->stopped_lsn;
    }
    return facts->left_out ? group_scan_next_barrier(run->scan, verdict_complete_lsn(queue, facts))
                           : LSN_NONE;
}

bool failover_assess(struct failover *run, enum frames_to_check frames, struct error *err)
{
    const struct failover_options *options = run->options;
    struct group_state *group = group_state_load_group(run->control, options->group, err);
    if (group == NULL || !check_options(options, group, err)) {
        group_state_free(group);
        return false;
    }
    struct group_scan *scan = group_scan_new(run->control, group, options->timeout_ms);
    if (frames == NEW_FRAMES) {
        group_scan_resume(scan, run->scan);
    }
    group_scan_free(run->scan);
    group_state_free(run->group_state);
    run->scan = scan;
    run->group_state = group;
    run->scan->audits_afresh = true;
    if (!group_scan_read_target(run->scan, run->control, options->timeout_ms, err)) {
        return false;
    }
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        group_scan_scan(run->scan, i);
        if (!check_may_be_lost(run, i, err)) {
            return false;
        }
        bool left_out = is_left_out(options, run->group_state->queues[i].name);
        run->scan->facts[i].left_out = left_out && run->group_state->phase != GROUP_FAILED_OVER;
    }
    for (size_t i = 0; i < run->group_state->queue_count; i++) {
        run->scan->facts[i].impassable_lsn = find_impassable(run, i);
    }
    run->verdict = verdict_decide(run->group_state, run->scan->facts);
    return true;
}

bool failover_describe_point(struct failover *run, const char *forced_reason, struct error *err)
{
    size_t count = run->group_state->queue_count;
    struct group_scan_tally tally = {.point = run->verdict.lsn};
    run->point = (struct phase_point){
        .lsn = run->verdict.lsn,
        .forced_reason = mem_strdup(forced_reason),
        .stranded = mem_zeroed(count, sizeof *run->point.stranded),
    };
    for (size_t i = 0; i < count; i++) {
        tally.stranded = 0;
        group_scan_tally(run->scan, i, &tally);
        if (!check_may_be_lost(run, i, err)) {
            return false;
        }
        run->point.stranded[i] = tally.stranded;
    }
    run->point.time_us = tally.known_time_us;
    return true;
}
