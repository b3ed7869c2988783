/* A table can be copied only into the schema that the source has now. If schema changes are still
 * on their way, the group first applies them, and all that lies between them, without the tables
 * that are due. The target records those as COPY_PENDING, which follows a rename. So after a kill
 * at any point, whichever table has missed a change is known, and the group is not consistent. */
#include "ops/load/state.h"

#include "base/invariant.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/text.h"
#include "coordinator/rules/gate.h"
#include "coordinator/store/phase.h"
#include "ops/common/missing_processes.h"
#include "ops/wait/wait.h"
#include "targets/loading.h"
#include "targets/reading.h"
#include "targets/shadow.h"

enum {
    LOOK_INTERVAL_MS = 500,
    LOOKS_PER_REPORT = 20,
};

static struct load_table *find_table(const struct load *load, const char *name)
{
    const struct definition *found = definitions_find(&load->claimed, name);
    INVARIANT(load->tables != NULL);
    return found != NULL ? &load->tables[found - load->claimed.items] : NULL;
}

static bool is_kind_table(const struct fact *fact)
{
    return text_equal(fact->kind, "table");
}

/* What is applied meanwhile is ours to replace. A partition that has been detached since may come
 * out of a table that is left empty, so it is copied too. */
static bool widen_request(struct load *load, const struct facts *schema, struct error *err)
{
    for (size_t i = 0; i < schema->count; i++) {
        const struct fact *fact = &schema->items[i];
        struct load_table *detached =
            is_kind_table(fact) && *fact->parent != '\0' ? find_table(load, fact->name) : NULL;
        if (detached != NULL) {
            detached->step = LOAD_COPY;
        }
    }
    for (size_t i = 0; i < load->claimed.count; i++) {
        load->tables[i].replace |= load->tables[i].step == LOAD_COPY;
    }
    return load_store_request(load, LOAD_REQUEST_NOT_ARMED, err);
}

/* Its old rows could make a statement fail, as by holding a NULL that has since been filled. */
static bool empty_table(struct load *load, const char *name, struct error *err)
{
    const struct definition table = {.table = {.name = name}};
    struct rows_sink unused;
    bool ok = target_load_begin(load->target, &table, NULL, true, &unused, err) &&
              target_load_commit(load->target, COPY_PENDING, err);
    if (!ok) {
        target_rollback(load->target);
    }
    return ok;
}

/* A table that the source no longer has under this name may be a due one under its old name. */
static bool leave_out(struct load *load, const struct table_copies *copies, const char *name,
                      struct error *err)
{
    const struct load_table *table = find_table(load, name);
    if (table != NULL && table->step == LOAD_COPY) {
        return empty_table(load, name, err);
    }
    bool is_due = table != NULL ? table->step == LOAD_LATER
                                : load_count(load, LOAD_COPY) == load->claimed.count &&
                                      table_copies_find(copies, name) != NULL;
    return (table != NULL || is_due || target_awaits_copy(load->target, name, &is_due, err)) &&
           (!is_due || target_record_copy(load->target, name, COPY_PENDING, err));
}

/* A receiver takes changes to any table, also to one that it has not heard of. */
static bool describe_target(struct load *load, struct facts *schema, struct error *err)
{
    if (!target_describe(load->target, load->timeout_ms, schema, err)) {
        return false;
    }
    for (size_t i = 0; !target_has_schema(load->target) && i < load->claimed.count; i++) {
        facts_add(schema, (struct fact){"table", "", load->tables[i].name, ""});
    }
    facts_sort(schema);
    return true;
}

static bool leave_out_due_tables(struct load *load, struct error *err)
{
    struct facts schema = {0};
    struct table_copies copies = {0};
    struct control_lock *lock =
        phase_exclude_failover(load->control, load->group, load->timeout_ms, err);
    bool ok = lock != NULL && describe_target(load, &schema, err) &&
              target_read_copies(load->target, &copies, err) && widen_request(load, &schema, err);
    for (size_t i = 0; ok && i < schema.count; i++) {
        const struct fact *fact = &schema.items[i];
        ok = !is_kind_table(fact) || *fact->parent != '\0' ||
             group_state_queue_of(load->group_state, fact->name) == NULL ||
             leave_out(load, &copies, fact->name, err);
    }
    control_unlock(lock);
    table_copies_free(&copies);
    facts_free(&schema);
    return ok;
}

static bool check_queue_moves(const struct queue_state *queue, struct error *err)
{
    if (queue->stopped) {
        error_record(err, ERROR_FAILED, "queue %s has stopped: %s", queue->name,
                     queue->last_error != NULL ? queue->last_error : "see status");
        return error_hint(err, "%s; then load again",
                          queue->last_hint != NULL ? queue->last_hint : "fix that and resume it");
    }
    if (queue->paused) {
        error_record(err, ERROR_FAILED, "queue %s is paused", queue->name);
        return error_hint(err, "run: lockstep modify %s resume; then load again", queue->name);
    }
    return true;
}

/* Capture gates a queue again whenever it records a change to the tracked tables. */
static bool keep_moving(struct load *load, lsn_t lsn, struct error *err)
{
    struct group_state *group = group_state_load(load->control, load->group, err);
    bool ok = group != NULL && phase_check_open(load->control, load->group, err);
    if (ok && (group->applyupto_lsn < lsn || gate_is_clearing(group))) {
        error_record(err, ERROR_INPUT, "applyupto holds the group below them");
        ok = error_hint(err, "first run: lockstep modify %s applyupto=none", load->group);
    }
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        ok = queue->loading ? source_state_lift_gate(load->control, load->group, queue->name, err)
                            : check_queue_moves(queue, err);
    }
    group_state_free(group);
    return ok;
}

/* With no time limit, since a statement may take hours. */
static bool await(struct load *load, const struct missing_processes *missing, lsn_t lsn,
                  struct error *err)
{
    for (int looks = 1; keep_moving(load, lsn, err); looks++) {
        missing_processes_run(missing, load->control);
        if (wait_applied(load->control, load->group, &lsn, LOOK_INTERVAL_MS, err)) {
            return true;
        }
        if (err->kind != ERROR_TIMEOUT || !control_check_lease(load->control, err)) {
            return false;
        }
        if (looks % LOOKS_PER_REPORT == 0) {
            log_info("%s", err->message);
        }
    }
    return false;
}

static bool is_out_of_the_way(void *context, const char *table, bool uses_schema)
{
    (void)context;
    (void)table;
    return !uses_schema;
}

bool load_catch_up(struct load *load, struct error *err)
{
    lsn_t lsn = LSN_NONE;
    if (!source_current_lsn(load->source, &lsn, err) ||
        !target_drop_shadows(load->target, &(struct shadow_filter){.keeps = is_out_of_the_way},
                             err) ||
        !leave_out_due_tables(load, err)) {
        return false;
    }
    log_info("group %s: applying the schema changes up to LSN %s before the copy", load->group,
             lsn_text(lsn).text);
    struct missing_processes missing = {0};
    bool ok = missing_processes_find(&missing, load->control, load->group_state, err) &&
              await(load, &missing, lsn, err) && schema_guard_vouch(&load->guard, lsn, err);
    missing_processes_stop(&missing);
    return ok || error_wrap(err, "schema changes have to be applied first");
}
