#include "coordinator/rules/applied.h"

lsn_t applied_through(const struct queue_state *queue, const struct progress *progress)
{
    return lsn_max(progress->watermark, queue->start_lsn);
}

lsn_t applied_as_published(const struct queue_state *queue)
{
    return lsn_max(queue->applied_lsn, queue->start_lsn);
}

bool applied_contains(const struct queue_state *queue, const struct progress *progress, lsn_t lsn)
{
    return lsn <= queue->start_lsn || progress_contains(progress, lsn);
}

bool applied_is_lost(const struct queue_state *queue, const struct progress *progress,
                     lsn_t deleted_lsn)
{
    return applied_through(queue, progress) < deleted_lsn;
}

lsn_t applied_in_flight(const struct queue_state *queue, const struct progress *progress,
                        bool running)
{
    bool is_out = queue->dispatched_lsn > applied_through(queue, progress);
    return running && !queue->stopped && is_out ? queue->dispatched_lsn : LSN_NONE;
}

lsn_t applied_highest_change(const struct queue_state *queue, const struct progress *progress,
                             bool running)
{
    lsn_t highest = lsn_max(progress->highest_lsn, queue->start_lsn);
    bool may_appear = running && queue->dispatched_lsn > progress_top(progress);
    return may_appear ? lsn_max(highest, queue->dispatched_lsn) : highest;
}

lsn_t applied_highest_passed(const struct queue_state *queue, const struct progress *progress,
                             bool running)
{
    return lsn_max(applied_highest_change(queue, progress, running),
                   lsn_max(progress_top(progress), queue->applied_lsn));
}
