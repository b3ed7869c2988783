#include "ops/config/config.h"

#include "base/text.h"
#include "ops/common/document.h"
#include "ops/config/plan.h"

#include <stdlib.h>
#include <string.h>

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct assignment *)a)->key, ((const struct assignment *)b)->key);
}

static json_t *settings_json(const struct config_settings *settings)
{
    struct arena arena = {0};
    struct assignment *sorted = arena_alloc(&arena, settings->count + 1, sizeof *sorted);
    memcpy(sorted, settings->items, settings->count * sizeof *sorted);
    qsort(sorted, settings->count, sizeof *sorted, compare_keys);
    json_t *object = json_object();
    for (size_t i = 0; i < settings->count; i++) {
        const char *value = sorted[i].value;
        int64_t number = 0;
        bool is_number = text_to_int64(value, strlen(value), &number) &&
                         text_equal(value, arena_format(&arena, "%" PRId64, number));
        json_object_set_new(object, sorted[i].key,
                            is_number ? json_integer(number) : document_text(value));
    }
    arena_free(&arena);
    return object;
}

static json_t *queue_json(const struct config_queue *queue)
{
    json_t *tables = json_array();
    for (size_t i = 0; i < queue->tables.count; i++) {
        json_array_append_new(tables, document_text(queue->tables.names[i]));
    }
    return json_pack("{so so so}", "settings", settings_json(&queue->settings), "store",
                     document_url(queue->store), "tables", tables);
}

static json_t *group_json(const struct config_group *group)
{
    json_t *queues = json_object();
    for (size_t i = 0; i < group->queue_count; i++) {
        json_object_set_new(queues, group->queues[i].name, queue_json(&group->queues[i]));
    }
    json_t *object =
        json_pack("{so so}", "queues", queues, "settings", settings_json(&group->settings));
    if (group->source != NULL) {
        json_object_set_new(object, "source", document_url(group->source));
        json_object_set_new(object, "source_token", document_text(group->source_token));
    }
    json_object_set_new(object, "target", document_url(group->target));
    return object;
}

json_t *config_to_json(const struct config *config)
{
    json_t *groups = json_object();
    for (size_t i = 0; i < config->group_count; i++) {
        json_object_set_new(groups, config->groups[i].name, group_json(&config->groups[i]));
    }
    return json_pack("{so si}", "groups", groups, "version", CONFIG_VERSION);
}
