#include "ops/common/target_progress.h"

#include "ops/common/location_check.h"

bool target_progress_target_is_absent(const struct control *control,
                                      const struct group_state *group)
{
    struct error unknown; /* Opening the target will report it. */
    struct url url = {0};
    bool absent =
        control_resolve(control, group->target, &url, &unknown) && location_is_absent(&url);
    url_free(&url);
    return absent;
}

bool target_progress_read(const struct control *control, const struct group_state *group,
                          const struct queue_state *queue, int timeout_ms,
                          struct progress *progress, struct error *err)
{
    bool ok = true;
    if (!target_progress_target_is_absent(control, group)) {
        struct target *target = stores_open_target(control, group, true, timeout_ms, err);
        ok = target != NULL && target_read_progress(target, queue->name, progress, err);
        target_free(target);
    }
    if (queue->start_lsn > progress->watermark) {
        progress_add(progress, (struct lsn_range){LSN_NONE, queue->start_lsn});
    }
    return ok;
}
