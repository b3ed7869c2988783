#include "coordinator/rules/rounds.h"

#include "base/text.h"

static bool awaits_repair(const struct group_state *group, const struct queue_state *queue)
{
    return group->hold == HOLD_AT && text_equal(group->hold_purpose, HOLD_FOR_REPAIR) &&
           queue->stopped && queue->stopped_lsn != LSN_NONE;
}

bool rounds_include(const struct group_state *group, const struct queue_state *queue)
{
    return group->settings.mode == MODE_ATOMIC && queue->settings.sync &&
           !awaits_repair(group, queue);
}

bool rounds_are_shared(const struct group_state *group, const struct queue_state *queue,
                       const struct queue_state *other)
{
    return queue == other || (rounds_include(group, queue) && rounds_include(group, other));
}

const struct queue_state *rounds_halted_sibling(const struct group_state *group,
                                                const struct queue_state *queue)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *other = &group->queues[i];
        if (other != queue && (other->paused || other->stopped || other->loading) &&
            rounds_are_shared(group, queue, other)) {
            return other;
        }
    }
    return NULL;
}
