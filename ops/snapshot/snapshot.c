#include "ops/snapshot/snapshot.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/scratch.h"
#include "ops/common/still.h"
#include "ops/snapshot/guest.h"

#include <stdlib.h>

static void warn(const struct still *still)
{
    const struct group_view *view = still_group(still);
    if (still_diverged(still) != NULL) {
        log_warning("the snapshot may differ from the source, since %s", still_diverged(still));
    }
    if (view->phase == GROUP_FAILED_OVER) {
        log_warning("group %s has failed over, so the snapshot also has whatever was written to "
                    "the target since",
                    view->name);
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
    struct still *still = still_freeze(control, group, "snapshot", timeout_ms, err);
    if (still != NULL && still_settle(still, still_floor(still), err)) {
        still_release(still);
        warn(still);
        shared = share(still_target(still), err);
    }
    bool ok = shared != NULL
                  ? export_variables(still_floor(still), shared, err) && guest_run(argv, code, err)
                  : error_wrap(err, "cannot take a snapshot of %s", group);
    scratch_remove();
    free(shared);
    still_free(still);
    return ok;
}
