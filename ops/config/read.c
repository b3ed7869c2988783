#include "ops/config/config.h"

#include "base/text.h"
#include "coordinator/store/registry.h"
#include "ops/config/plan.h"

#include <stdlib.h>

const struct config_group *config_group(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->group_count; i++) {
        if (text_equal(config->groups[i].name, name)) {
            return &config->groups[i];
        }
    }
    return NULL;
}

const struct config_queue *config_queue(const struct config_group *group, const char *name)
{
    for (size_t i = 0; group != NULL && i < group->queue_count; i++) {
        if (text_equal(group->queues[i].name, name)) {
            return &group->queues[i];
        }
    }
    return NULL;
}

struct assignment config_assignment(const struct config_settings *settings, const char *key)
{
    for (size_t i = 0; i < settings->count; i++) {
        if (text_equal(settings->items[i].key, key)) {
            return settings->items[i];
        }
    }
    return (struct assignment){.key = key};
}

const char *const config_columns[CONFIG_COLUMN_COUNT] = {"mode", "sync"};

static bool read_settings(struct control *control, const char *name, const struct settings *own,
                          const struct settings *inherited, struct arena *arena,
                          struct config_settings *settings, struct error *err)
{
    struct sql_rows *rows = registry_settings(control, name, err);
    if (rows == NULL) {
        return false;
    }
    settings->items =
        arena_alloc(arena, sql_rows_count(rows) + CONFIG_COLUMN_COUNT, sizeof *settings->items);
    while (sql_rows_next(rows)) {
        settings->items[settings->count++] = (struct assignment){
            .key = arena_strdup(arena, sql_rows_text(rows, 0)),
            .value = arena_strdup(arena, sql_rows_text(rows, 1)),
            .secret = arena_strdup(arena, sql_rows_text(rows, 2)),
        };
    }
    sql_rows_free(rows);
    for (size_t i = 0; i < CONFIG_COLUMN_COUNT; i++) {
        char *value = settings_get(own, config_columns[i]);
        char *usual = settings_get(inherited, config_columns[i]);
        if (!text_equal(value, usual)) {
            settings->items[settings->count++] =
                (struct assignment){.key = config_columns[i], .value = arena_strdup(arena, value)};
        }
        free(usual);
        free(value);
    }
    return true;
}

static bool read_queue(struct control *control, const struct group_state *group, size_t index,
                       struct arena *arena, struct config_queue *queue, struct error *err)
{
    const struct queue_state *stored = &group->queues[index];
    queue->name = arena_strdup(arena, stored->name);
    queue->store = arena_strdup(arena, stored->store);
    queue->tables.names = (const char **)arena_alloc(arena, group->routes.count, sizeof(char *));
    for (size_t i = 0; i < group->routes.count; i++) {
        if (group->routes.items[i].queue == index) {
            queue->tables.names[queue->tables.count++] =
                arena_strdup(arena, group->routes.items[i].pattern);
        }
    }
    return read_settings(control, stored->name, &stored->settings, &group->settings, arena,
                         &queue->settings, err);
}

static bool read_group(struct control *control, const char *name, struct arena *arena,
                       struct config_group *group, struct error *err)
{
    struct group_state *state = group_state_load(control, name, err);
    if (state == NULL) {
        return false;
    }
    *group = (struct config_group){
        .name = arena_strdup(arena, state->name),
        .target = arena_strdup(arena, state->target),
        .source = arena_strdup(arena, state->source),
        .source_token = arena_strdup(arena, state->source_token),
        .queues = arena_alloc(arena, state->queue_count, sizeof *group->queues),
        .queue_count = state->queue_count,
    };
    const struct settings defaults = settings_default();
    bool ok =
        read_settings(control, name, &state->settings, &defaults, arena, &group->settings, err);
    for (size_t i = 0; ok && i < state->queue_count; i++) {
        ok = read_queue(control, state, i, arena, &group->queues[i], err);
    }
    group_state_free(state);
    return ok;
}

bool config_read(struct control *control, struct config *config, struct error *err)
{
    if (!sql_begin(control_sql(control), SQL_READ, err)) {
        return false;
    }
    struct sql_rows *names = registry_groups(control, err);
    bool ok = names != NULL;
    if (ok) {
        config->groups = arena_alloc(&config->arena, sql_rows_count(names), sizeof *config->groups);
    }
    while (ok && sql_rows_next(names)) {
        ok = read_group(control, sql_rows_text(names, 0), &config->arena,
                        &config->groups[config->group_count++], err);
    }
    sql_rows_free(names);
    return sql_finish(control_sql(control), ok, err);
}
