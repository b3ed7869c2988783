#include "ops/common/idle_settings.h"

static bool is_sqlite(const struct control *control, const char *stored)
{
    struct url url = {0};
    struct error unknown;
    bool found = stored != NULL && control_resolve(control, stored, &url, &unknown) &&
                 url.kind == URL_SQLITE;
    url_free(&url);
    return found;
}

static void warn(struct checklist *list, bool is_idle, const char *key, const char *why)
{
    if (is_idle) {
        checklist_add(list, "settings", CHECKLIST_WARNING,
                      arena_format(&list->arena, "%s has no effect %s", key, why),
                      arena_format(&list->arena, "set %s=default", key));
    }
}

static void check_queue(const struct settings *set, bool to_sqlite, struct checklist *list)
{
    const struct settings usual = settings_default();
    warn(list,
         set->idle_timeout_ms != usual.idle_timeout_ms && set->connections != CONNECTIONS_IDLE,
         "idle_timeout_ms", "without connections=idle");
    warn(list, to_sqlite && set->agents > 1 && set->agents != usual.agents, "agents",
         "on a SQLite target");
    warn(list, set->agents_per_table >= (to_sqlite ? 1 : set->agents), "agents_per_table",
         "unless it is below the number of agents");
}

void idle_settings_check(const struct control *control, const struct group_state *group,
                         struct checklist *list)
{
    const struct settings usual = settings_default();
    const struct settings *set = &group->settings;
    bool to_sqlite = is_sqlite(control, group->target);
    list->subject = "group";
    warn(list, set->step_ms != usual.step_ms && set->mode != MODE_STEP, "step_ms",
         "without mode=step");
    warn(list, set->sequence_gap != usual.sequence_gap && to_sqlite, "sequence_gap",
         "on a SQLite target");
    warn(list, set->slot_warn_mb != usual.slot_warn_mb && group->source == NULL, "slot_warn_mb",
         "without a source");
    warn(list,
         set->bulk_threshold_kb != usual.bulk_threshold_kb &&
             (group->source == NULL || is_sqlite(control, group->source)),
         "bulk_threshold_kb", "without a PostgreSQL source");
    for (size_t i = 0; i < group->queue_count; i++) {
        list->subject = arena_format(&list->arena, "queue %s", group->queues[i].name);
        check_queue(&group->queues[i].settings, to_sqlite, list);
    }
}
