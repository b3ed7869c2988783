#include "applier/leadership.h"

#include "applier/sibling.h"
#include "base/clock.h"
#include "coordinator/rules/rounds.h"

#define POLL_US (50 * US_PER_MS)
#define RETRY_US US_PER_SECOND

/* A leader that cannot read one queue could only tear the target or keep out one that can. */
static bool can_read_siblings(struct control *control, const struct group_state *group,
                              const struct queue_state *own, struct error *err)
{
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *other = &group->queues[i];
        enum sibling_access access = other != own && rounds_include(group, other)
                                         ? sibling_find_access(control, group, other, err)
                                         : SIBLING_READABLE;
        if (access == SIBLING_UNPUBLISHED) {
            err->kind = ERROR_NONE; /* There is no round to lead yet. */
            return false;
        }
        if (access == SIBLING_UNREADABLE) {
            return error_wrap(err, STORES_SIBLING_UNREADABLE);
        }
    }
    return true;
}

bool leadership_try(struct leadership *leadership, struct control *control,
                    const struct group_state *group, const struct queue_state *own)
{
    if (leadership->lock != NULL || clock_monotonic_us() < leadership->due_us) {
        return leadership->lock != NULL;
    }
    /* The applier finds out for itself what is wrong with the control store. */
    struct error ignored;
    bool is_taken = false;
    leadership->obstacle.kind = ERROR_NONE;
    if (control_is_locked(control, ROLE_LEADER, group->name, &is_taken, &ignored) && !is_taken &&
        can_read_siblings(control, group, own, &leadership->obstacle)) {
        leadership->obstacle.kind = ERROR_NONE;
        leadership->lock = control_lock(control, ROLE_LEADER, group->name, 0, &ignored);
    }
    leadership->due_us =
        clock_monotonic_us() + (leadership->obstacle.kind == ERROR_NONE ? POLL_US : RETRY_US);
    return leadership->lock != NULL;
}

void leadership_give_up(struct leadership *leadership)
{
    control_unlock(leadership->lock);
    *leadership = (struct leadership){0};
}
