#include "applier/agent/move_check.h"

#include "base/lsn_text.h"

static bool check_applied(struct target *target, const struct agent_move *move, struct error *err)
{
    struct progress progress = {0};
    bool ok = target_read_progress(target, move->queue, &progress, err) &&
              (progress.watermark >= move->lsn ||
               error_set(err, ERROR_UNAVAILABLE,
                         "the target lacks what queue %s has before it gave up tables at LSN %s",
                         move->queue, lsn_text(move->lsn).text));
    progress_free(&progress);
    return ok;
}

bool move_check(const struct agent_context *context, struct target *target,
                const struct batch *batch, lsn_t *checked_lsn, struct error *err)
{
    lsn_t highest = batch->count > 0 ? batch->items[batch->count - 1].work.lsn : LSN_NONE;
    for (size_t i = 0; i < context->move_count; i++) {
        const struct agent_move *move = &context->moves[i];
        if (move->lsn >= *checked_lsn && move->lsn < highest && !check_applied(target, move, err)) {
            return false;
        }
    }
    *checked_lsn = lsn_max(*checked_lsn, highest);
    return true;
}
