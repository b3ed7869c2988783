#include "ops/common/idle_settings.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/rules/rounds.h"
#include "sources/source.h"
#include "targets/target.h"

#include <stdlib.h>

/* Its traits are all zero if it cannot be followed from here. */
static struct url locate(const struct control *control, const char *stored)
{
    struct url url = {0};
    struct error unknown;
    return stored != NULL && control_resolve(control, stored, &url, &unknown) ? url
                                                                              : (struct url){0};
}

static void warn(struct checklist *list, bool is_idle, const char *key, const char *why)
{
    if (is_idle) {
        checklist_add(list, "settings", CHECKLIST_WARNING,
                      arena_format(&list->arena, "%s has no effect %s", key, why),
                      arena_format(&list->arena, "set %s=default", key));
    }
}

static void check_queue(const struct settings *set, bool is_serial, const char *on_target,
                        struct checklist *list)
{
    const struct settings usual = settings_default();
    warn(list,
         set->idle_timeout_ms != usual.idle_timeout_ms && set->connections != CONNECTIONS_IDLE,
         "idle_timeout_ms", "without connections=idle");
    warn(list, is_serial && set->agents > 1 && set->agents != usual.agents, "agents", on_target);
    warn(list, set->agents_per_table >= (is_serial ? 1 : set->agents), "agents_per_table",
         "unless it is below the number of agents");
}

/* Rounds that several queues share go by the group's settings. */
static void check_rounds(const struct group_state *group, const struct queue_state *queue,
                         struct checklist *list)
{
    static const char *const keys[] = {
        "agents",      "batch_transactions", "lock_timeout_ms",
        "connections", "idle_timeout_ms",    "connect_timeout_ms",
    };
    size_t sharing = 0;
    for (size_t i = 0; i < group->queue_count; i++) {
        sharing += rounds_are_shared(group, queue, &group->queues[i]);
    }
    for (size_t i = 0; sharing > 1 && i < COUNT_OF(keys); i++) {
        char *own = settings_get(&queue->settings, keys[i]);
        char *shared = settings_get(&group->settings, keys[i]);
        warn(list, !text_equal(own, shared), keys[i], "on one queue in mode=atomic");
        free(shared);
        free(own);
    }
    bool is_any = queue->settings.commit_order == COMMIT_ANY;
    bool is_in_rounds = rounds_include(group, queue);
    warn(list, is_any && is_in_rounds, "commit_order", "in mode=atomic");
    warn(list, queue->settings.agents_per_table > 0 && (is_in_rounds || !is_any),
         "agents_per_table", "without mode=received and commit_order=any");
}

void idle_settings_check(const struct control *control, const struct group_state *group,
                         struct checklist *list)
{
    const struct settings usual = settings_default();
    const struct settings *set = &group->settings;
    struct url source_url = locate(control, group->source);
    struct url target_url = locate(control, group->target);
    const struct source_traits source = source_traits(&source_url);
    const struct target_traits target = target_traits(&target_url);
    url_free(&source_url);
    url_free(&target_url);
    bool is_known = target.name != NULL;
    const char *on_target =
        is_known ? arena_format(&list->arena, "on a %s target", target.name) : "";
    list->subject = "group";
    warn(list, set->step_ms != usual.step_ms && set->mode != MODE_STEP, "step_ms",
         "without mode=step");
    warn(list, set->sequence_gap != usual.sequence_gap && is_known && !target.has_sequences,
         "sequence_gap", on_target);
    warn(list, set->slot_warn_mb != usual.slot_warn_mb && group->source == NULL, "slot_warn_mb",
         "without a source");
    warn(list,
         set->bulk_threshold_kb != usual.bulk_threshold_kb &&
             (group->source == NULL || (source.name != NULL && !source.reads_in_bulk)),
         "bulk_threshold_kb", "without a PostgreSQL source");
    for (size_t i = 0; i < group->queue_count; i++) {
        list->subject = arena_format(&list->arena, "queue %s", group->queues[i].name);
        check_queue(&group->queues[i].settings, is_known && !target.parallel, on_target, list);
        check_rounds(group, &group->queues[i], list);
    }
}
