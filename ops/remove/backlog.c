#include "ops/remove/backlog.h"

#include "base/mem.h"
#include "coordinator/rules/verdict.h"
#include "ops/common/target_progress.h"
#include "queue/walk.h"

#include <stdlib.h>

#define TIMEOUT_MS 5000

static void count_commit(void *context, lsn_t lsn, int64_t time_us)
{
    (void)time_us;
    struct backlog *backlog = context;
    backlog->unapplied += !progress_contains(&backlog->progress, lsn);
}

static bool scan_backlog(struct queue *queue, struct backlog *backlog, struct error *err)
{
    struct queue_walk walk;
    bool ok = queue_walk_start(&walk, queue, err);
    lsn_t complete_lsn = walk.info.complete_lsn;
    while (ok && queue_walk_has_more(&walk)) {
        ok = queue_walk_visit(&walk, count_commit, backlog, err);
    }
    if (ok && backlog->unapplied == 0) {
        backlog->tables_lsn = lsn_max(backlog->tables_lsn, complete_lsn);
    }
    return ok;
}

bool backlog_read(const struct control *control, const struct group_state *group,
                  const struct queue_state *queue, struct backlog *backlog, struct error *err)
{
    bool ok = target_progress_read(control, group, queue, TIMEOUT_MS, &backlog->progress, err);
    backlog->tables_lsn = lsn_max(backlog->progress.watermark, queue->applied_lsn);
    struct queue *store = ok ? stores_open_queue(control, group, queue, TIMEOUT_MS, err) : NULL;
    ok = store != NULL && scan_backlog(store, backlog, err);
    queue_free(store);
    return ok;
}

char *backlog_divergence(const struct control *control, const struct group_state *group,
                         const struct queue_state *queue, const struct backlog *backlog)
{
    lsn_t *ends = mem_zeroed(group->queue_count, sizeof *ends);
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *other = &group->queues[i];
        struct error lost;
        struct queue_info info;
        if (other == queue) {
            ends[i] = backlog->tables_lsn;
        } else if (group->phase != GROUP_FAILED_OVER) {
            bool is_read = stores_queue_info(control, group, other, TIMEOUT_MS, &info, &lost);
            ends[i] = is_read ? info.complete_lsn : other->max_cmt_lsn;
        }
    }
    char *reason = verdict_on_removal(group, queue, &backlog->progress, ends);
    free(ends);
    return reason;
}
