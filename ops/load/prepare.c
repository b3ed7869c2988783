/* The steps before the snapshot. Their order makes a kill harmless after any of them:
 *
 * The queues are gated and the group stops being recoverable before anything else changes. The
 * request is stored before a table stops counting as loaded, so the next load has the same leave to
 * replace it. A request is armed only once the target has forgotten any older copy. */
#include "ops/load/state.h"

#include "base/crash.h"
#include "base/text.h"
#include "coordinator/failover_record.h"
#include "coordinator/rules/move.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/phase.h"
#include "targets/loading.h"
#include "targets/shadow.h"

bool load_record(struct control *control, const char *group, const char *table, struct error *err)
{
    return source_state_set_loaded(control, group, table, err) && CRASH_POINT("load.recorded") &&
           control_begin(control, group, SQL_WRITE, err) &&
           control_finish(control, load_request_delete(control, group, table, err), false, err);
}

/* A queue that has given up tables may still hold changes to any of them. */
static bool has_copy_due(const struct load *load, const char *queue)
{
    bool is_former = move_is_pending(group_state_queue(load->group_state, queue));
    for (size_t i = 0; i < load->claimed.count; i++) {
        if (load->tables[i].step == LOAD_COPY &&
            (is_former || text_equal(load->tables[i].queue, queue))) {
            return true;
        }
    }
    return false;
}

static bool is_gated_for_nothing(const struct load *load, const struct queue_state *queue)
{
    for (size_t i = 0; i < load->claimed.count; i++) {
        if (load->tables[i].step != LOAD_NOTHING &&
            text_equal(load->tables[i].queue, queue->name)) {
            return false;
        }
    }
    return queue->loading && !queue->stopped && load->group_state->loaded_once &&
           load->group_state->settings.ddl != DDL_OFF;
}

static bool gate_queues(struct load *load, struct error *err)
{
    struct control_lock *lock =
        phase_exclude_failover(load->control, load->group, load->timeout_ms, err);
    bool ok = lock != NULL;
    for (size_t i = 0; ok && i < load->group_state->queue_count; i++) {
        const char *queue = load->group_state->queues[i].name;
        int64_t generation = 0;
        if (has_copy_due(load, queue)) {
            ok = source_state_begin_load(load->control, load->group, queue, &generation, err);
        } else if (is_gated_for_nothing(load, &load->group_state->queues[i])) {
            ok = source_state_lift_gate(load->control, load->group, queue, err);
        }
    }
    control_unlock(lock);
    return ok;
}

bool load_store_request(struct load *load, int64_t armed_at, struct error *err)
{
    struct load_request request = {
        .items = arena_alloc(&load->arena, load->claimed.count, sizeof *request.items),
    };
    for (size_t i = 0; i < load->claimed.count; i++) {
        const struct load_table *table = &load->tables[i];
        if (table->step == LOAD_COPY) {
            request.items[request.count++] =
                (struct requested_table){table->name, table->replace, armed_at};
        } else if (table->step == LOAD_LATER && table->requested != NULL) {
            request.items[request.count++] = *table->requested;
        }
    }
    return load_request_write(load->control, load->group, &request, err);
}

static bool mark_unloaded(struct load *load, struct error *err)
{
    struct source_state state = {0};
    bool ok = source_state_read(load->control, load->group, &state, err);
    const char **names = (const char **)arena_alloc(&state.arena, state.table_count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; ok && i < load->claimed.count; i++) {
        const struct source_state_table *tracked = source_state_table(&state, load->tables[i].name);
        if (load->tables[i].step == LOAD_COPY && tracked != NULL && tracked->loaded) {
            names[count++] = tracked->name;
        }
    }
    ok = ok &&
         (count == 0 || source_state_set_unloaded(load->control, load->group, names, count, err));
    source_state_free(&state);
    return ok;
}

static bool await_appliers(struct load *load, struct error *err)
{
    struct group_state *group = group_state_load(load->control, load->group, err);
    bool ok = group != NULL && generation_await(load->control, load->group, ROLE_APPLIER,
                                                group->generation, load->timeout_ms, err);
    group_state_free(group);
    return ok;
}

/* A table that the source refuses to log must not keep the rest of its queue from being applied. */
static bool track(struct load *load, struct error *err)
{
    struct definitions due = load_due_definitions(load);
    if (source_setup_track(load->control, load->source, load->group, &due, err)) {
        return true;
    }
    if (err->kind == ERROR_INPUT) {
        struct error ignored;
        (void)source_state_end_load(load->control, load->group, LOAD_STAYS_DUE, &ignored);
    }
    return false;
}

/* A gate stops what is dispatched next; only a new epoch stops what already has been. */
static bool fence_queues(struct load *load, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < load->group_state->queue_count; i++) {
        const char *queue = load->group_state->queues[i].name;
        int64_t epoch = 0;
        struct progress progress = {0};
        ok =
            !has_copy_due(load, queue) || target_claim(load->target, queue, &epoch, &progress, err);
        progress_free(&progress);
    }
    return ok;
}

/* Those of tables that have left the group go too: they would only hold up `applyupto`. */
static bool is_copy_kept(const struct load *load, const struct table_copy *copy)
{
    const char *name = copy->table;
    if (text_equal(name, SCHEMA_COPY)) {
        return true;
    }
    for (size_t i = 0; i < load->claimed.count; i++) {
        if (text_equal(load->tables[i].name, name)) {
            return load->tables[i].step != LOAD_COPY;
        }
    }
    /* The source has dropped or renamed it, but changes from before its copy may still be queued.
     */
    return group_state_queue_of(load->group_state, name) != NULL && !load->start_over &&
           copy->lsn != COPY_PENDING;
}

static bool forget_copies(struct load *load, struct error *err)
{
    struct table_copies copies;
    bool ok = target_read_copies(load->target, &copies, err);
    for (size_t i = 0; ok && i < copies.count; i++) {
        const struct table_copy *copy = &copies.items[i];
        ok = is_copy_kept(load, copy) || target_forget_copy(load->target, copy->table, err);
    }
    table_copies_free(&copies);
    return ok;
}

/* --truncate starts from the beginning. */
static bool is_shadow_kept(void *context, const char *table, bool uses_schema)
{
    const struct load *load = context;
    (void)uses_schema;
    for (size_t i = 0; !load->start_over && i < load->claimed.count; i++) {
        if (text_equal(load->tables[i].name, table)) {
            return load->tables[i].step == LOAD_LATER ||
                   (load->tables[i].step == LOAD_COPY &&
                    (!load->options->truncate || load->is_repeat));
        }
    }
    return false;
}

bool load_drop_shadows(struct load *load, struct error *err)
{
    return target_drop_shadows(load->target, &(struct shadow_filter){is_shadow_kept, load}, err);
}

/* Divergence is cleared now and not at the end, so that any found during the load stands. Until
 * every table is copied the group is not recoverable in any case. */
static bool clear_target(struct load *load, struct error *err)
{
    struct control_lock *lock =
        phase_exclude_failover(load->control, load->group, load->timeout_ms, err);
    bool ok = lock != NULL && fence_queues(load, err) && CRASH_POINT("load.fenced") &&
              forget_copies(load, err) && CRASH_POINT("load.copies_forgotten") &&
              load_drop_shadows(load, err);
    if (ok && load_count(load, LOAD_COPY) == load->claimed.count) {
        ok = target_trust(load->target, err) && CRASH_POINT("load.target_trusted") &&
             phase_clear_diverged(load->control, load->group, err);
    }
    control_unlock(lock);
    return ok;
}

bool load_prepare(struct load *load, struct error *err)
{
    return gate_queues(load, err) && CRASH_POINT("load.gated") &&
           failover_record_write(load->control, load->target, load->group, err) &&
           load_store_request(load, LOAD_REQUEST_NOT_ARMED, err) && CRASH_POINT("load.ordered") &&
           (load->start_over
                ? source_setup_start_over(load->control, load->source, load->group, err)
                : source_setup_set_up(site_client_of(load->control), load->source, load->group,
                                      err)) &&
           mark_unloaded(load, err) && CRASH_POINT("load.unloaded") && await_appliers(load, err) &&
           track(load, err) && CRASH_POINT("load.tracked") && clear_target(load, err) &&
           failover_record_count_rewrite(load->control, load->target, load->group, err) &&
           load_store_request(load, load->group_state->load_requests, err) &&
           CRASH_POINT("load.armed");
}
