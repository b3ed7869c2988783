/* Stands in for the statements with which modify, holds and pacing change a group. */
#include "tests/sim/control.h"

#include "base/text.h"
#include "coordinator/store/events.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/group_update.h"
#include "coordinator/store/registry.h"
#include "coordinator/store/source_state.h"

#include <string.h>

static bool changed;

static bool is_named(size_t queue, const char *name)
{
    return control_index(name) < 0 || control_index(name) == (int)queue;
}

STAND_IN(generation_raise);
bool sim_generation_raise(struct control *control, const char *group, int64_t *generation,
                          struct error *err)
{
    (void)control, (void)group, (void)err;
    *generation = ++stored.group.generation;
    return true;
}

STAND_IN(group_update_settings);
bool sim_group_update_settings(struct control *control, const char *name,
                               const struct assignment *assignments, size_t count,
                               struct error *err)
{
    (void)control;
    bool ok = true;
    for (const struct assignment *at = assignments; count-- > 0; at++) {
        if (control_index(name) < 0) {
            ok = ok && settings_set(&stored.group.settings, at->key, at->value, err);
        }
        for (size_t i = 0; ok && i < stored.group.queue_count; i++) {
            ok = !is_named(i, name) ||
                 settings_set(&stored.queues[i].settings, at->key, at->value, err);
        }
    }
    return ok;
}

STAND_IN(group_update_paused);
bool sim_group_update_paused(struct control *control, const char *name, bool paused,
                             struct error *err)
{
    (void)control, (void)err;
    for (size_t i = 0; i < stored.group.queue_count; i++) {
        if (is_named(i, name)) {
            stored.queues[i].paused = paused;
            stored.queues[i].stopped &= paused;
        }
    }
    return true;
}

STAND_IN(group_update_applyupto);
bool sim_group_update_applyupto(struct control *control, const char *group,
                                const struct applyupto *upto, struct error *err)
{
    (void)control, (void)group, (void)err;
    stored.group.applyupto_lsn = upto->lsn;
    stored.group.applyupto_time_us = upto->time_us;
    stored.group.cleared_lsn = upto->cleared_lsn;
    return true;
}

STAND_IN(registry_check_routes);
bool sim_registry_check_routes(struct control *control, const char *group, struct error *err)
{
    (void)control, (void)group, (void)err;
    return true;
}

STAND_IN(source_state_reroute);
bool sim_source_state_reroute(struct control *control, const char *group, bool may_add,
                              struct error *err)
{
    (void)control, (void)group, (void)may_add, (void)err;
    return true;
}

STAND_IN(event_add);
bool sim_event_add(struct control *control, const struct event *event, struct error *err,
                   const char *format, ...)
{
    (void)control, (void)event, (void)err, (void)format;
    return true;
}

STAND_IN(control_sql);
struct sql *sim_control_sql(struct control *control)
{
    (void)control;
    return NULL;
}

static void set_hold(const struct sql_arg *args)
{
    const char *kind = args[1].data;
    sim_trace("hold %s %" PRI_LSN, kind, args[2].integer);
    stored.group.hold = text_equal(kind, "frozen") ? HOLD_FROZEN
                        : text_equal(kind, "at")   ? HOLD_AT
                                                   : HOLD_NONE;
    stored.group.hold_lsn = args[2].integer;
}

/* The arguments are the group, its generation, what `guard` must be, and the new value. */
static void swap(lsn_t *limit, lsn_t guard, const struct sql_arg *args)
{
    changed = stored.group.generation == args[1].integer && guard == args[2].integer;
    *limit = changed ? args[3].integer : *limit;
}

STAND_IN(sql_exec);
bool sim_sql_exec(struct sql *db, const char *text, const struct sql_arg *args, struct error *err)
{
    (void)db, (void)err;
    struct group_state *group = &stored.group;
    if (strstr(text, "SET hold_kind") != NULL) {
        set_hold(args);
    } else if (strstr(text, "SET step_lsn") != NULL) {
        swap(&group->step_lsn, group->step_lsn, args);
    } else if (strstr(text, "SET cleared_lsn") != NULL) {
        swap(&group->cleared_lsn, group->cleared_lsn, args);
    } else if (strstr(text, "SET applyupto_lsn") != NULL) {
        swap(&group->applyupto_lsn, group->cleared_lsn, args);
    } else {
        sim_fail("no stand-in for: %s", text);
    }
    return true;
}

STAND_IN(sql_changed);
int64_t sim_sql_changed(const struct sql *db)
{
    (void)db;
    return changed;
}
