/* Every step is first written in a transaction that is rolled back, so the checks are the control
 * store's own. Where there is no store yet, an empty one in a temporary folder stands in. */
#include "ops/config/config.h"

#include "base/mem.h"
#include "base/path.h"
#include "ops/common/ignored_columns.h"
#include "ops/common/ignored_tables.h"
#include "ops/common/location_check.h"
#include "ops/config/plan.h"
#include "ops/config/recover.h"
#include "ops/create/create.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPEN_FOLDERS = 4
};

struct import {
    const struct config_import_options *options;
    struct url control_url;
    struct plan plan;
    enum recovery *recoveries; /* For each step that creates a group. */
};

static void report(const struct import *import, const char *line)
{
    if (import->options->report != NULL) {
        import->options->report(line);
    }
}

/* The index past the last step of the group that step `first` is about. */
static size_t group_end(const struct plan *plan, size_t first)
{
    size_t end = first;
    while (end < plan->count && plan->steps[end].group == plan->steps[first].group) {
        end++;
    }
    return end;
}

static bool check_step(struct import *import, const struct step *step, struct error *err)
{
    const char *folder = import->plan.folder;
    char *target = step->target != NULL ? url_rebase(step->target, folder, NULL, err) : NULL;
    bool ok = step->target == NULL ||
              (target != NULL && location_check_target(target, &import->control_url, err));
    free(target);
    /* A stand-in always has a default. */
    if (ok && step->kind == STEP_ADD_QUEUE && step->store == NULL) {
        char *store = create_default_store(&import->control_url, step->name, err);
        ok = store != NULL;
        free(store);
    }
    return ok;
}

/* A stand-in lies in another folder, so the source's path is made absolute. */
static bool check_ignored(struct import *import, struct control *control, const struct step *step,
                          struct error *err)
{
    const char *list = config_assignment(&step->settings, "ignore_tables").value;
    const char *columns = config_assignment(&step->settings, "ignore_columns").value;
    if ((list == NULL && columns == NULL) || step->drops_source) {
        return true;
    }
    struct group_state *group = group_state_load(control, step->name, err);
    if (group == NULL) {
        return false;
    }
    struct error unusable;
    const char *stored = step->source != NULL ? step->source : group->source;
    char *source = stored != NULL ? url_rebase(stored, import->plan.folder, NULL, &unusable) : NULL;
    const char *earlier = step->kind == STEP_MODIFY ? group->settings.ignore_tables : NULL;
    bool ok = (import->options->is_reverse ||
               ignored_tables_check(control, group, source, list, earlier, err)) &&
              ignored_columns_check(control, group, source, columns, err);
    free(source);
    group_state_free(group);
    return ok;
}

/* Inside a write. */
static bool write_group(struct import *import, struct control *control, size_t first,
                        struct error *err)
{
    struct plan *plan = &import->plan;
    for (size_t i = first, end = group_end(plan, first); i < end; i++) {
        if (!check_step(import, &plan->steps[i], err) ||
            (plan->steps[i].kind == STEP_MODIFY &&
             !check_ignored(import, control, &plan->steps[i], err)) ||
            !step_write(&plan->steps[i], control, err)) {
            return error_wrap(err, "%s", step_place(&plan->steps[i], &plan->arena));
        }
    }
    const struct step *step = &plan->steps[first];
    if (step->kind != STEP_CREATE_GROUP) {
        return true;
    }
    struct group_state *group = group_state_load(control, step->name, err);
    bool ok =
        group != NULL && recover_group(control, group, plan->folder, step->group->source_token,
                                       &import->recoveries[first], err);
    group_state_free(group);
    /* A table that was dropped long ago must not stand in the way of a recovery. */
    ok = ok &&
         (import->recoveries[first] != RECOVERY_NONE || check_ignored(import, control, step, err));
    return ok || error_wrap(err, "%s", step_place(step, &plan->arena));
}

static bool rehearse(struct import *import, struct control *control, struct error *err)
{
    const struct plan *plan = &import->plan;
    if (!control_begin(control, plan->steps[0].group->name, SQL_WRITE, err)) {
        return false;
    }
    bool ok = true;
    for (size_t first = 0; ok && first < plan->count; first = group_end(plan, first)) {
        ok = write_group(import, control, first, err);
    }
    control_finish(control, false, false, err);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static bool rehearse_on_stand_in(struct import *import, struct error *err)
{
    struct arena *arena = &import->plan.arena;
    const char *temporary = getenv("TMPDIR");
    char *folder = arena_format(arena, "%s/lockstep-XXXXXX", temporary ? temporary : P_tmpdir);
    if (mkdtemp(folder) == NULL) {
        return error_errno(err, "cannot make a temporary folder %s", folder);
    }
    const struct url *real = &import->control_url;
    const char *path =
        arena_format(arena, "sqlite:%s%s", folder,
                     url_is_file(real) ? strrchr(real->location, '/') : "/lockstep.db");
    struct control *control = control_open(path, CONTROL_CREATE, err);
    bool ok = control != NULL && rehearse(import, control, err);
    control_free(control);
    (void)nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return ok;
}

static void report_recovery(struct import *import, const struct step *step, enum recovery recovery)
{
    struct arena *arena = &import->plan.arena;
    if (recovery == RECOVERY_OPEN) {
        report(import, arena_format(arena,
                                    "group %s resumes from its surviving queues; a pause, "
                                    "applyupto or pending skip in the lost control store is gone",
                                    step->name));
    } else if (recovery == RECOVERY_PARTIAL) {
        report(import, arena_format(arena,
                                    "group %s had a queue that the file lacks, so it is "
                                    "diverged; see: lockstep status %s",
                                    step->name, step->name));
    } else if (recovery == RECOVERY_FAILED_OVER) {
        report(import, arena_format(arena,
                                    "group %s had failed over, and stays closed; to replicate "
                                    "again, run: lockstep modify %s reopen",
                                    step->name, step->name));
    } else if (step->kind == STEP_CREATE_GROUP && step->source != NULL) {
        report(import,
               arena_format(arena, "group %s gets a new source_token; export again to keep it",
                            step->name));
    }
}

/* Those of a group that run last, or the others. Without `control` they are only reported. */
static bool run_steps(struct import *import, struct control *control, size_t first, bool last,
                      struct error *err)
{
    struct plan *plan = &import->plan;
    for (size_t i = first, end = group_end(plan, first); i < end; i++) {
        const struct step *step = &plan->steps[i];
        if (step->runs_last != last) {
            continue;
        }
        if (control != NULL && !step_run(step, plan, control, import->options->timeout_ms, err)) {
            return error_wrap(err, "%s", step_place(step, &plan->arena));
        }
        report(import, step_describe(step, &plan->arena));
    }
    return true;
}

/* A group with a past appears in one write: with only some of its queues, or without its slot or
 * its failover, it could be started into a gap. `control` is not used in a dry run. */
static bool carry_out_group(struct import *import, struct control *control, size_t first,
                            struct error *err)
{
    struct plan *plan = &import->plan;
    bool is_recovered = import->recoveries[first] != RECOVERY_NONE;
    bool is_real = !import->options->dry_run;
    if (is_real && is_recovered &&
        !(control_begin(control, plan->steps[first].name, SQL_WRITE, err) &&
          control_finish(control, write_group(import, control, first, err), true, err))) {
        return false;
    }
    bool runs = is_real && !is_recovered;
    if (!run_steps(import, runs ? control : NULL, first, false, err) ||
        !run_steps(import, runs ? control : NULL, first, true, err)) {
        return false;
    }
    report_recovery(import, &plan->steps[first], import->recoveries[first]);
    return true;
}

static void report_omitted(struct import *import, const struct config_group *stored,
                           const struct config_group *wanted)
{
    struct arena *arena = &import->plan.arena;
    if (wanted == NULL) {
        report(import, arena_format(arena, "group %s is not in the file, and stays", stored->name));
        return;
    }
    if (stored->source != NULL && wanted->omits_source) {
        report(import, arena_format(arena, "the source of group %s is not in the file, and stays",
                                    stored->name));
    }
    for (size_t i = 0; i < stored->queue_count; i++) {
        const char *name = stored->queues[i].name;
        if (config_queue(wanted, name) == NULL) {
            report(import, arena_format(arena, "queue %s is not in the file, and stays", name));
        }
    }
}

bool config_import(const struct config *config, const struct config_import_options *options,
                   size_t *change_count, struct error *err)
{
    struct import import = {.options = options};
    if (!url_resolve(options->control_url, NULL, &import.control_url, err)) {
        return error_wrap(err, "control store");
    }
    bool is_file = url_is_file(&import.control_url);
    char *folder = is_file ? path_parent(import.control_url.location) : NULL;
    struct plan *plan = &import.plan;
    struct config stored = {0};
    struct control *control = NULL;
    bool exists = false;
    bool ok = control_exists(&import.control_url, &exists, err);
    plan->folder = folder;
    if (ok && exists) {
        control = control_open(options->control_url,
                               options->dry_run ? CONTROL_WRITE : CONTROL_CREATE, err);
        ok = control != NULL && config_read(control, &stored, err);
    }
    ok = ok && plan_make(plan, &stored, config, err);
    import.recoveries = mem_zeroed(plan->count + 1, sizeof *import.recoveries);
    if (ok && plan->count > 0) {
        ok = control != NULL ? rehearse(&import, control, err) : rehearse_on_stand_in(&import, err);
    }
    if (ok && control == NULL && !options->dry_run) {
        control = control_open(options->control_url, CONTROL_CREATE, err);
        ok = control != NULL;
    }
    for (size_t first = 0; ok && first < plan->count; first = group_end(plan, first)) {
        ok = carry_out_group(&import, control, first, err);
    }
    for (size_t i = 0; ok && i < stored.group_count; i++) {
        report_omitted(&import, &stored.groups[i], config_group(config, stored.groups[i].name));
    }
    *change_count = plan->count;
    control_free(control);
    free(import.recoveries);
    plan_free(plan);
    arena_free(&stored.arena);
    free(folder);
    url_free(&import.control_url);
    return ok;
}
