/* When a load is due, and which queues wait for it.
 *
 * Invariant: a queue that claims a tracked table which is not loaded is gated, and so is every
 * queue that may have claimed it and is still applying, and every queue until the first load has
 * ended. Otherwise changes would meet rows that are not there. Only a load that has made the target
 * leave those tables out lifts a gate sooner. */
#include "coordinator/store/source_state.h"

#include "coordinator/rules/move.h"
#include "coordinator/store/differences.h"
#include "coordinator/store/events.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/group_update.h"
#include "coordinator/store/statement.h"
#include "sources/source.h"

static bool set_gate(struct control *control, const char *name, bool loading, struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE recvqueues SET loading = $2 WHERE $1 IN (mcgname, recvq)",
                    SQL_ARGS(sql_text(name), sql_int(loading)), err);
}

static bool gate_for_load(struct control *control, const char *group, const char *name,
                          struct error *err)
{
    return set_gate(control, name, true, err) &&
           control_exec_on_group(control, group,
                                 "UPDATE mcgparms SET load_due = 1 WHERE mcgname = $1", err);
}

static bool mark_table(struct control *control, const char *group, const char *table, bool loaded,
                       struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE source_tables SET loaded = $3, copied = $3"
                    " WHERE mcgname = $1 AND table_name = $2",
                    SQL_ARGS(sql_text(group), sql_text(table), sql_int(loaded)), err) &&
           differences_clear_rows(control, group, table, err);
}

/* Restores the invariant, and never lifts a gate. *waiting counts the tables left to copy. */
static bool gate_unloaded(struct control *control, const char *group, size_t *waiting,
                          struct error *err)
{
    struct source_state state = {0};
    struct group_state *group_state = group_state_load(control, group, err);
    bool ok = group_state && source_state_read(control, group, &state, err);
    *waiting = 0;
    for (size_t i = 0; ok && i < state.table_count; i++) {
        const struct source_state_table *table = &state.tables[i];
        const struct queue_state *queue = group_state_queue_of(group_state, table->name);
        if (!queue && table->loaded) {
            /* A second glob must not take a table out of replication by contesting it. */
            size_t ignored = 0;
            ok = (!routes_match(&group_state->routes, table->name) ||
                  routes_find(&group_state->routes, table->name, &ignored, err)) &&
                 mark_table(control, group, table->name, false, err);
        } else if (queue && !table->loaded && group_state->source) {
            ++*waiting;
            ok = gate_for_load(control, group, group_state->loaded_once ? queue->name : group, err);
        }
    }
    for (size_t i = 0; ok && *waiting > 0 && i < group_state->queue_count; i++) {
        const struct queue_state *former = &group_state->queues[i];
        ok = !move_is_pending(former) || set_gate(control, former->name, true, err);
    }
    source_state_free(&state);
    group_state_free(group_state);
    return ok;
}

bool source_state_begin_load(struct control *control, const char *group, const char *name,
                             int64_t *generation, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    const struct event event = {.name = name, .kind = "load", .recurs = true};
    bool ok = gate_for_load(control, group, name, err) &&
              event_add(control, &event, err, "apply waits for a load");
    return generation_announce(control, group, ok, generation, err);
}

bool source_state_lift_gate(struct control *control, const char *group, const char *queue,
                            struct error *err)
{
    return control_begin(control, group, SQL_WRITE, err) &&
           generation_announce(control, group,
                               set_gate(control, queue, false, err) &&
                                   group_update_clear_stop(control, queue, err),
                               NULL, err);
}

static bool record_table(struct control *control, const char *group, const char *table, bool loaded,
                         struct error *err)
{
    return mark_table(control, group, table, loaded, err) &&
           event_add(control, &(struct event){.name = group, .kind = "load"}, err, "table %s is %s",
                     table, loaded ? "loaded" : "to be copied again");
}

bool source_state_set_loaded(struct control *control, const char *group, const char *table,
                             struct error *err)
{
    return control_begin(control, group, SQL_WRITE, err) &&
           generation_announce(control, group, record_table(control, group, table, true, err), NULL,
                               err);
}

bool source_state_set_unloaded(struct control *control, const char *group,
                               const char *const *tables, size_t count, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = record_table(control, group, tables[i], false, err);
    }
    size_t waiting = 0;
    return generation_announce(control, group, ok && gate_unloaded(control, group, &waiting, err),
                               NULL, err);
}

/* Changes to a newly claimed table must not be applied before its copy. Only the load can tell
 * which queue has one, and it lifts the other gates. */
static bool gate_for_untracked(struct control *control, const char *name, struct error *err)
{
    struct group_state *group = group_state_load(control, name, err);
    bool ok =
        group != NULL && (group->source == NULL || group->settings.ddl == DDL_OFF ||
                          !source_traits_by_identity(group->source_identity).sends_untracked ||
                          set_gate(control, name, true, err));
    group_state_free(group);
    return ok;
}

/* A table that was claimed after the load had made its plan needs the next one. A load that
 * knows that it stays due gives a negative count. */
static bool gate_for_later_request(struct control *control, const char *group,
                                   int64_t load_requests, struct error *err)
{
    int64_t now = load_requests;
    return (load_requests < 0 ||
            sql_query_int(control_sql(control),
                          "SELECT load_requests FROM mcgparms WHERE mcgname = $1",
                          SQL_ARGS(sql_text(group)), &now, err)) &&
           (now == load_requests || gate_for_untracked(control, group, err));
}

bool source_state_end_load(struct control *control, const char *group, int64_t load_requests,
                           struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    size_t waiting = 0;
    bool ok = set_gate(control, group, false, err) &&
              gate_unloaded(control, group, &waiting, err) &&
              gate_for_later_request(control, group, load_requests, err);
    if (ok && waiting == 0) {
        ok = sql_exec(control_sql(control),
                      "UPDATE mcgparms SET loaded_once = 1, load_error = NULL, load_hint = NULL,"
                      " load_due = CASE WHEN load_requests = $2 THEN 0 ELSE load_due END"
                      " WHERE mcgname = $1",
                      SQL_ARGS(sql_text(group), sql_int(load_requests)), err) &&
             event_add(control, &(struct event){.name = group, .kind = "load", .recurs = true}, err,
                       "no table is left to copy, so apply resumes");
    }
    return generation_announce(control, group, ok, NULL, err);
}

bool source_state_mark_diverged(struct control *control, const char *group, const char *reason,
                                struct error *err)
{
    return control_begin(control, group, SQL_WRITE, err) &&
           generation_announce(control, group, group_update_diverged(control, group, reason, err),
                               NULL, err);
}

bool source_state_admit_stream(struct control *control, const char *group, struct error *err)
{
    size_t waiting = 0;
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = control_exec_on_group(
                  control, group, "UPDATE mcgparms SET loaded_once = 1 WHERE mcgname = $1", err) &&
              set_gate(control, group, false, err) && gate_unloaded(control, group, &waiting, err);
    return generation_announce(control, group, ok, NULL, err);
}

bool source_state_restart_stream(struct control *control, const char *group, bool is_repeat,
                                 struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok =
        source_state_reset(control, group, err) && source_state_trust(control, group, err) &&
        sql_exec(control_sql(control),
                 "UPDATE source_slots SET stream_position = NULL, position_lsn = 0, warning = NULL,"
                 " first_lsn = first_lsn * $2 WHERE mcgname = $1",
                 SQL_ARGS(sql_text(group), sql_int(is_repeat)), err) &&
        control_exec_on_group(
            control, group,
            "UPDATE mcgparms SET replaces_rows = 1, load_due = 1, diverged = NULL,"
            " load_requests = load_requests + 1 WHERE mcgname = $1",
            err);
    return generation_announce(control, group, ok, NULL, err);
}

bool source_state_swap_fingerprint(struct control *control, const char *group, const char *table,
                                   const char *earlier, const char *current, const char *reason,
                                   struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    bool ok =
        sql_exec(db,
                 "UPDATE source_tables SET fingerprint = $4, diverged = coalesce(diverged, $5)"
                 " WHERE mcgname = $1 AND table_name = $2 AND coalesce(fingerprint, '') = $3",
                 SQL_ARGS(sql_text(group), sql_text(table), sql_text(earlier ? earlier : ""),
                          sql_text(current), sql_text(reason)),
                 err);
    if (!ok || !reason || sql_changed(db) == 0) {
        return control_finish(control, ok, false, err);
    }
    ok = group_update_count_divergence(control, group, reason, err);
    return generation_announce(control, group, ok, NULL, err);
}

static bool request_load(struct control *control, const char *group, struct error *err)
{
    /* Trust that was given before the set-up did not cover the tables that are added now. */
    return control_exec_on_group(
        control, group,
        "UPDATE mcgparms SET load_due = 1, load_requests = load_requests + 1,"
        " loaded_once = CASE WHEN source_identity IS NULL THEN 0 ELSE loaded_once END"
        " WHERE mcgname = $1 AND source IS NOT NULL",
        err);
}

bool source_state_reroute(struct control *control, const char *group, bool may_add,
                          struct error *err)
{
    size_t waiting = 0;
    return (!may_add ||
            (request_load(control, group, err) && gate_for_untracked(control, group, err))) &&
           control_exec_on_group(
               control, group,
               "UPDATE mcgparms SET load_due = 0, load_error = NULL, load_hint = NULL"
               " WHERE mcgname = $1 AND source IS NULL",
               err) &&
           control_exec_on_group(
               control, group,
               "UPDATE recvqueues SET loading = (SELECT CASE WHEN source IS NULL THEN 0"
               " WHEN loaded_once = 0 THEN 1 ELSE recvqueues.loading END"
               " FROM mcgparms WHERE mcgname = $1) WHERE mcgname = $1",
               err) &&
           gate_unloaded(control, group, &waiting, err);
}

bool source_state_trust(struct control *control, const char *group, struct error *err)
{
    size_t waiting = 0;
    /* After the first load, one that is due is for tables that are not even tracked. */
    return control_exec_on_group(
               control, group,
               "UPDATE mcgparms SET loaded_once = 1, load_error = NULL, load_hint = NULL,"
               " load_due = CASE WHEN loaded_once = 0 THEN 0 ELSE load_due END"
               " WHERE mcgname = $1 AND source IS NOT NULL",
               err) &&
           control_exec_on_group(control, group,
                                 "UPDATE source_tables SET loaded = 1, copied = 0, diverged = NULL"
                                 " WHERE mcgname = $1",
                                 err) &&
           differences_clear_rows(control, group, NULL, err) &&
           set_gate(control, group, false, err) && gate_unloaded(control, group, &waiting, err);
}

bool source_state_resume(struct control *control, const char *group, bool lacks_tables,
                         struct error *err)
{
    return control_exec_on_group(
               control, group,
               "UPDATE mcgparms SET loaded_once = (SELECT coalesce(max(loaded), 0)"
               " FROM source_tables WHERE mcgname = $1) WHERE mcgname = $1",
               err) &&
           set_gate(control, group, false, err) &&
           source_state_reroute(control, group, lacks_tables, err);
}

bool source_state_reset(struct control *control, const char *group, struct error *err)
{
    return control_exec_on_group(
               control, group, "UPDATE source_tables SET loaded = 0, copied = 0 WHERE mcgname = $1",
               err) &&
           control_exec_on_group(control, group,
                                 "UPDATE source_slots SET made = 0, stopped = 0, last_error = NULL,"
                                 " last_hint = NULL WHERE mcgname = $1",
                                 err) &&
           control_exec_on_group(
               control, group,
               "UPDATE mcgparms SET source_identity = NULL, loaded_once = 0, mending = 0"
               " WHERE mcgname = $1",
               err) &&
           gate_for_load(control, group, group, err) &&
           event_add(control, &(struct event){.name = group, .kind = "load"}, err,
                     "the group starts anew at its source");
}
