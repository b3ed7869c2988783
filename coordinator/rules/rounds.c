#include "coordinator/rules/rounds.h"

bool rounds_include(const struct group_state *group, const struct queue_state *queue)
{
    return group->settings.mode == MODE_ATOMIC && queue->settings.sync;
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
