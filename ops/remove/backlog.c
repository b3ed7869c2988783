#include "ops/remove/backlog.h"

#include "base/mem.h"
#include "ops/common/target_progress.h"
#include "queue/walk.h"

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

bool backlog_read(const struct control *control, const struct group_state *view,
                  const struct queue_state *queue, struct backlog *backlog, struct error *err)
{
    bool ok = target_progress_read(control, view, queue, TIMEOUT_MS, &backlog->progress, err);
    backlog->tables_lsn = lsn_max(backlog->progress.watermark, queue->applied_lsn);
    struct queue *store = ok ? stores_open_queue(control, view, queue, TIMEOUT_MS, err) : NULL;
    ok = store != NULL && scan_backlog(store, backlog, err);
    queue_free(store);
    return ok;
}

/* Where a queue that stays is going to stand, given what it holds. */
static lsn_t sibling_lsn(const struct control *control, const struct group_state *view,
                         const struct queue_state *sibling)
{
    if (view->phase == GROUP_FAILED_OVER) {
        return view->failover_lsn;
    }
    struct error lost;
    struct queue_info info;
    return stores_queue_info(control, view, sibling, TIMEOUT_MS, &info, &lost)
               ? info.complete_lsn
               : sibling->max_cmt_lsn;
}

char *backlog_divergence(const struct control *control, const struct group_state *view,
                         const struct queue_state *queue, const struct backlog *backlog)
{
    bool has_tables = false;
    for (size_t i = 0; i < view->routes.count; i++) {
        has_tables |= view->routes.items[i].queue == (size_t)(queue - view->queues);
    }
    lsn_t lsn = backlog->tables_lsn;
    if (view->phase == GROUP_FAILED_OVER && backlog->progress.highest_lsn <= view->failover_lsn) {
        lsn = lsn_min(lsn, view->failover_lsn);
    }
    for (size_t i = 0; i < view->queue_count; i++) {
        const struct queue_state *sibling = &view->queues[i];
        if (sibling == queue) {
            continue;
        }
        if (backlog->progress.diverged != NULL) {
            return mem_format("removed queue %s: %s", queue->name, backlog->progress.diverged);
        }
        lsn_t other = sibling_lsn(control, view, sibling);
        if (has_tables && (other > lsn || other < backlog->progress.highest_lsn)) {
            return mem_format("queue %s was removed with its tables at LSN %" PRI_LSN
                              ", while queue %s had LSN %" PRI_LSN,
                              queue->name, lsn, sibling->name, other);
        }
    }
    return NULL;
}
