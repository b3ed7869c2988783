#include "ops/snapshot/snapshot.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/scratch.h"
#include "ops/common/consistent_snapshot.h"
#include "ops/snapshot/user_command.h"

#include <stdlib.h>

static void warn(const struct consistent_snapshot *consistent)
{
    const struct group_state *group = consistent_snapshot_group(consistent);
    if (consistent_snapshot_diverged(consistent) != NULL) {
        log_warning("the snapshot may differ from the source, since %s",
                    consistent_snapshot_diverged(consistent));
    }
    if (group->phase == GROUP_FAILED_OVER) {
        log_warning("group %s has failed over, so the snapshot also has whatever was written to "
                    "the target since",
                    group->name);
    }
}

/* The caller frees the result, and calls scratch_remove. */
static char *share(struct target *target, struct error *err)
{
    if (!target_view_is_copied(target)) {
        return target_view_share(target, NULL, err);
    }
    char *folder = scratch_create("lockstep-snapshot", err);
    char *path = folder != NULL ? target_view_share(target, folder, err) : NULL;
    if (folder != NULL && path == NULL) {
        error_record_hint(err, "set TMPDIR to a folder with room for a copy of the target");
    }
    free(folder);
    return path;
}

static bool export_variables(lsn_t lsn, const char *shared, struct error *err)
{
    char *text = mem_format("%" PRI_LSN, lsn);
    bool ok =
        (setenv("LOCKSTEP_LSN", text, 1) == 0 && setenv("LOCKSTEP_SNAPSHOT", shared, 1) == 0) ||
        error_errno(err, "cannot set the command's environment");
    free(text);
    return ok;
}

bool snapshot_run(struct control *control, const char *group, int timeout_ms,
                  const char *const *argv, int *code, struct error *err)
{
    char *shared = NULL;
    struct consistent_snapshot *consistent =
        consistent_snapshot_freeze(control, group, "snapshot", timeout_ms, err);
    if (consistent != NULL &&
        consistent_snapshot_settle(consistent, consistent_snapshot_floor(consistent), err)) {
        consistent_snapshot_release(consistent);
        warn(consistent);
        shared = share(consistent_snapshot_target(consistent), err);
    }
    bool ok = shared != NULL
                  ? export_variables(consistent_snapshot_floor(consistent), shared, err) &&
                        user_command_run(argv, code, err)
                  : error_wrap(err, "cannot take a snapshot of %s", group);
    scratch_remove();
    free(shared);
    consistent_snapshot_free(consistent);
    return ok;
}
