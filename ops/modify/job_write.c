/* Writes a change to the control store. */
#include "ops/modify/job.h"

#include "base/crash.h"
#include "base/text.h"
#include "coordinator/rules/table_list.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/moves.h"
#include "coordinator/store/registry.h"
#include "coordinator/store/source_state.h"
#include "ops/common/location_check.h"
#include "ops/common/quiesce.h"

#include <stdlib.h>

static bool write_routes(const struct job *job, struct error *err)
{
    const struct modification *change = &job->change;
    return change->route_count == 0 || (quiesce_check_open(job->control, job->group, err) &&
                                        moves_reroute(job->control, job->name, change->routes,
                                                      change->route_count, job->routing_lsn, err));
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

bool job_rehearse(const struct job *job, struct error *err)
{
    if (!control_begin(job->control, job->group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = write_rows(job, err);
    control_finish(job->control, false, false, err);
    return ok;
}

bool job_commit(const struct job *job, struct error *err)
{
    return control_begin(job->control, job->group, SQL_WRITE, err) &&
           generation_announce(job->control, job->group, write_rows(job, err), NULL, err) &&
           CRASH_POINT("modify.stored");
}
