#include "ops/common/missing_processes.h"

#include "base/mem.h"

#include <stdlib.h>

bool missing_processes_find(struct missing_processes *missing, struct control *control,
                            const struct group_state *group, struct error *err)
{
    bool *fed = mem_zeroed(group->queue_count, sizeof *fed);
    bool any_fed = false;
    bool ok = true;
    missing->children = (struct child **)mem_zeroed(2 * group->queue_count + 1, sizeof(void *));
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        const char *name = group->queues[i].name;
        bool applied = false;
        ok = control_is_locked(control, ROLE_PRODUCER, name, &fed[i], err) &&
             control_is_locked(control, ROLE_APPLIER, name, &applied, err);
        any_fed |= fed[i];
        if (ok && !applied) {
            missing->children[missing->count++] = child_new("apply", name);
        }
    }
    if (ok && !any_fed) {
        missing->children[missing->count++] = child_new("capture", group->name);
    }
    for (size_t i = 0; ok && any_fed && i < group->queue_count; i++) {
        if (!fed[i]) {
            missing->children[missing->count++] = child_new("capture", group->queues[i].name);
        }
    }
    free(fed);
    return ok;
}

void missing_processes_run(const struct missing_processes *missing, const struct control *control)
{
    for (size_t i = 0; i < missing->count; i++) {
        if (child_is_due(missing->children[i])) {
            child_start(missing->children[i], control_url(control)->location);
        }
    }
}

void missing_processes_stop(struct missing_processes *missing)
{
    for (size_t i = 0; i < missing->count; i++) {
        child_ask_to_stop(missing->children[i]);
    }
    for (size_t i = 0; i < missing->count; i++) {
        child_free(missing->children[i]);
    }
    free((void *)missing->children);
}
