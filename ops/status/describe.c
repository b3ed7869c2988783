#include "ops/status/describe.h"

#include "coordinator/store/channels.h"
#include "coordinator/store/registry.h"
#include "ops/common/document.h"

#include <fnmatch.h>
#include <stdlib.h>

static json_t *settings_document(const struct settings *settings, bool for_queue)
{
    json_t *document = json_object();
    for (size_t i = 0; settings_key(i) != NULL; i++) {
        if (!for_queue || !settings_is_group_only(settings_key(i))) {
            char *value = settings_get(settings, settings_key(i));
            json_object_set_new(document, settings_key(i), document_text(value));
            free(value);
        }
    }
    return document;
}

static json_t *queue_document(const struct group_state *group, const struct queue_state *queue)
{
    json_t *tables = json_array();
    for (size_t i = 0; i < group->routes.count; i++) {
        if (group->routes.items[i].queue == (size_t)(queue - group->queues)) {
            json_array_append_new(tables, document_text(group->routes.items[i].pattern));
        }
    }
    json_t *skips = json_array();
    for (size_t i = 0; i < queue->skip_count; i++) {
        json_array_append_new(skips, document_lsn(queue->skips[i]));
    }
    json_t *document = json_object();
    json_object_set_new(document, "name", document_text(queue->name));
    json_object_set_new(document, "group", document_text(group->name));
    json_object_set_new(document, "tables", tables);
    json_object_set_new(document, "store", document_url(queue->store));
    json_object_set_new(document, "paused", json_boolean(queue->paused));
    json_object_set_new(document, "start_lsn", document_lsn(queue->start_lsn));
    json_object_set_new(document, "max_cmt_lsn", document_lsn(queue->max_cmt_lsn));
    json_object_set_new(document, "applied_lsn", document_lsn(queue->applied_lsn));
    json_object_set_new(document, "skips", skips);
    json_object_set_new(document, "last_error", document_text(queue->last_error));
    json_object_set_new(document, "settings", settings_document(&queue->settings, true));
    return document;
}

static json_t *group_document(const struct group_state *group)
{
    json_t *queues = json_array();
    for (size_t i = 0; i < group->queue_count; i++) {
        json_array_append_new(queues, document_text(group->queues[i].name));
    }
    json_t *document = json_object();
    json_object_set_new(document, "name", document_text(group->name));
    json_object_set_new(document, "target", document_url(group->target));
    json_object_set_new(document, "source", document_url(group->source));
    json_object_set_new(document, "queues", queues);
    json_object_set_new(document, "applyupto",
                        group->applyupto_lsn == LSN_MAX ? json_null()
                                                        : document_lsn(group->applyupto_lsn));
    json_object_set_new(document, "applyupto_time", document_time(group->applyupto_time_us));
    json_object_set_new(document, "settings", settings_document(&group->settings, false));
    return document;
}

/* Every group, or with `glob` the matching queues of every group, from one consistent read. */
static json_t *list(struct control *control, const char *glob, struct error *err)
{
    if (!sql_begin(control_sql(control), SQL_READ, err)) {
        return NULL;
    }
    struct sql_rows *groups = registry_groups(control, err);
    json_t *items = json_array();
    bool ok = groups != NULL;
    while (ok && sql_rows_next(groups)) {
        struct group_state *group = group_state_load(control, sql_rows_text(groups, 0), err);
        ok = group != NULL;
        if (ok && glob == NULL) {
            json_array_append_new(items, group_document(group));
        }
        for (size_t i = 0; ok && glob != NULL && i < group->queue_count; i++) {
            if (fnmatch(glob, group->queues[i].name, FNM_CASEFOLD) == 0) {
                json_array_append_new(items, queue_document(group, &group->queues[i]));
            }
        }
        group_state_free(group);
    }
    sql_rows_free(groups);
    if (!sql_finish(control_sql(control), ok, err)) {
        json_decref(items);
        return NULL;
    }
    return items;
}

json_t *describe_groups(struct control *control, struct error *err)
{
    return list(control, NULL, err);
}

json_t *describe_queues(struct control *control, const char *glob, struct error *err)
{
    return list(control, glob, err);
}

json_t *describe_channel(struct control *control, const char *queue, struct error *err)
{
    struct arena arena = {0};
    struct channel_row row;
    json_t *document = channels_read(control, queue, &arena, &row, err) ? json_null() : NULL;
    if (document != NULL && row.peer != NULL) {
        const struct channel_counters *counters = &row.counters;
        document = json_pack(
            "{so so so so so sI sI sI sI sI sI sI}", "state", document_text(row.state), "peer",
            document_text(row.peer), "producer", document_text(row.producer), "transport",
            document_text(row.transport), "update_time", document_time(row.update_time_us),
            "largest_message", (json_int_t)counters->largest_message, "connections",
            (json_int_t)counters->connections, "messages", (json_int_t)counters->messages, "frames",
            (json_int_t)counters->frames, "frames_repeated", (json_int_t)counters->frames_repeated,
            "bytes", (json_int_t)counters->bytes, "wire_bytes", (json_int_t)counters->wire_bytes);
    }
    arena_free(&arena);
    return document;
}

json_t *describe_queue(struct control *control, const char *name, struct error *err)
{
    struct group_state *group = group_state_load(control, name, err);
    if (group == NULL) {
        return NULL;
    }
    const struct queue_state *queue = group_state_queue(group, name);
    json_t *channel = queue != NULL ? describe_channel(control, name, err) : NULL;
    json_t *document = channel != NULL ? queue_document(group, queue) : NULL;
    json_object_set_new(document, "channel", channel);
    if (queue == NULL) {
        error_set(err, ERROR_INPUT, "%s is a group, not a queue", name);
        error_hint(err, "to see the queues, run: lockstep queue list");
    }
    group_state_free(group);
    return document;
}
