/* What follows the copies: large objects, the stored schema, and letting the queues apply. */
#include "ops/load/state.h"

#include "base/crash.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/schema_facts.h"
#include "coordinator/rules/applied.h"
#include "coordinator/schema_audit.h"
#include "coordinator/store/group_update.h"
#include "coordinator/store/phase.h"
#include "coordinator/stores.h"
#include "ops/common/large_objects.h"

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

bool load_finish(struct load *load, struct error *err)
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
bool load_copy_large_objects(struct load *load, bool is_all_there_is, struct error *err)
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
