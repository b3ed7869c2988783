/* What travels from the standby site: the group state and the source's state. */
#include "channel/codec.h"

#include "base/mem.h"
#include "channel/protocol.h"
#include "coordinator/rules/ignored_columns.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Those that producers heed. All are numbers, so none borrows its text. */
static const char *const setting_keys[] = {"heartbeat_ms",      "queue_limit_mb", "lock_timeout_ms",
                                           "bulk_threshold_kb", "slot_warn_mb",   "ddl",
                                           "ddl_rows_mb"};

static json_t *from_settings(const struct settings *settings)
{
    json_t *json = json_object();
    for (size_t i = 0; i < COUNT_OF(setting_keys); i++) {
        char *value = settings_get(settings, setting_keys[i]);
        json_object_set_new(json, setting_keys[i], json_string(value));
        free(value);
    }
    return json;
}

static bool to_settings(const json_t *json, struct settings *settings, struct error *err)
{
    *settings = settings_default();
    settings->ddl = DDL_OFF; /* A receiver that does not say cannot read barriers. */
    for (size_t i = 0; i < COUNT_OF(setting_keys); i++) {
        const char *value = protocol_text_at(json, setting_keys[i]);
        if (value != NULL && !settings_set(settings, setting_keys[i], value, err)) {
            return false;
        }
    }
    return true;
}

static json_t *from_routes(const struct routes *routes)
{
    json_t *items = json_array();
    for (size_t i = 0; i < routes->count; i++) {
        const struct route *route = &routes->items[i];
        json_int_t queue = route->queue == ROUTE_IGNORED ? -1 : (json_int_t)route->queue;
        json_array_append_new(
            items, json_pack("{so sI}", "pattern", protocol_text(route->pattern), "queue", queue));
    }
    return items;
}

json_t *codec_from_group_state(const struct group_state *group)
{
    json_t *queues = json_array();
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        json_array_append_new(queues, json_pack("{so sI so}", "name", protocol_text(queue->name),
                                                "start_lsn", (json_int_t)queue->start_lsn,
                                                "settings", from_settings(&queue->settings)));
    }
    return json_pack(
        "{so sI sb sb sI sb so so sb sb so so so sb so so sI sb sb}", "name",
        protocol_text(group->name), "generation", (json_int_t)group->generation, "open",
        group->phase == GROUP_OPEN, "held", group->hold == HOLD_PRODUCERS, "hold_lsn",
        (json_int_t)group->hold_lsn, "has_source", group->source != NULL, "source_token",
        protocol_text(group->source_token), "source_identity",
        protocol_text(group->source_identity), "loaded_once", group->loaded_once, "load_due",
        group->load_due, "settings", from_settings(&group->settings), "queues", queues, "routes",
        from_routes(&group->routes), "fold_case", group->routes.fold_case, "ignore_columns",
        protocol_text(group->settings.ignore_columns), "earlier_columns",
        protocol_text(group->earlier_columns_text), "columns_lsn", (json_int_t)group->columns_lsn,
        "mending", group->mending, "unverifiable", group->is_unverifiable);
}

static const char *copy_at(struct arena *arena, const json_t *object, const char *key)
{
    return arena_strdup(arena, protocol_text_at(object, key));
}

static bool to_queues(const json_t *json, struct arena *arena, struct group_state *group,
                      struct error *err)
{
    group->queue_count = json_array_size(json);
    group->queues = arena_alloc(arena, group->queue_count, sizeof *group->queues);
    const char **names = (const char **)arena_alloc(arena, group->queue_count, sizeof *names);
    group->routes.queue_names = names;
    for (size_t i = 0; i < group->queue_count; i++) {
        const json_t *item = json_array_get(json, i);
        struct queue_state *queue = &group->queues[i];
        names[i] = queue->name = copy_at(arena, item, "name");
        queue->start_lsn = protocol_int_at(item, "start_lsn");
        if (queue->name == NULL) {
            return protocol_malformed("a queue's name", err);
        }
        if (!to_settings(json_object_get(item, "settings"), &queue->settings, err)) {
            return false;
        }
    }
    return true;
}

static bool to_routes(const json_t *json, struct arena *arena, struct group_state *group,
                      struct error *err)
{
    group->routes.count = json_array_size(json);
    struct route *items = arena_alloc(arena, group->routes.count, sizeof *items);
    group->routes.items = items;
    for (size_t i = 0; i < group->routes.count; i++) {
        const json_t *item = json_array_get(json, i);
        int64_t queue = protocol_int_at(item, "queue");
        items[i].pattern = copy_at(arena, item, "pattern");
        items[i].queue = queue < 0 ? ROUTE_IGNORED : (size_t)queue;
        if (items[i].pattern == NULL || queue >= (int64_t)group->queue_count) {
            return protocol_malformed("a valid route", err);
        }
    }
    return true;
}

static bool to_columns(const json_t *json, struct arena *arena, struct group_state *group,
                       struct error *err)
{
    group->settings.ignore_columns = copy_at(arena, json, "ignore_columns");
    group->earlier_columns_text = copy_at(arena, json, "earlier_columns");
    group->columns_lsn = protocol_int_at(json, "columns_lsn");
    return ignored_columns_read(group, arena, err);
}

struct group_state *codec_to_group_state(const json_t *json, const char *source, struct error *err)
{
    struct arena *arena = NULL;
    struct group_state *group = group_state_new(&arena);
    group->name = copy_at(arena, json, "name");
    group->target = "";
    group->source = protocol_flag_at(json, "has_source") ? arena_strdup(arena, source) : NULL;
    group->source_token = copy_at(arena, json, "source_token");
    group->source_identity = copy_at(arena, json, "source_identity");
    group->loaded_once = protocol_flag_at(json, "loaded_once");
    group->mending = protocol_flag_at(json, "mending");
    group->is_unverifiable = protocol_flag_at(json, "unverifiable");
    group->load_due = protocol_flag_at(json, "load_due");
    group->generation = protocol_int_at(json, "generation");
    group->phase = protocol_flag_at(json, "open") ? GROUP_OPEN : GROUP_CLOSING;
    group->hold = protocol_flag_at(json, "held") ? HOLD_PRODUCERS : HOLD_NONE;
    group->hold_lsn = protocol_int_at(json, "hold_lsn");
    group->routes.fold_case = protocol_flag_at(json, "fold_case");
    bool ok = ((group->name != NULL && group->source_token != NULL) ||
               protocol_malformed("a group", err)) &&
              to_settings(json_object_get(json, "settings"), &group->settings, err) &&
              to_columns(json, arena, group, err) &&
              to_queues(json_object_get(json, "queues"), arena, group, err) &&
              to_routes(json_object_get(json, "routes"), arena, group, err);
    if (!ok) {
        group_state_free(group);
        return NULL;
    }
    return group;
}

/* The token tells a group from an earlier one of its name, and `start_lsn` a queue. */
int64_t codec_routing(const struct group_state *group)
{
    json_t *facts = json_pack("[o b o]", protocol_text(group->source_token),
                              group->routes.fold_case, from_routes(&group->routes));
    for (size_t i = 0; i < group->queue_count; i++) {
        json_array_append_new(facts, protocol_text(group->queues[i].name));
        json_array_append_new(facts, json_integer(group->queues[i].start_lsn));
    }
    if (group->settings.ignore_columns != NULL) {
        json_array_append_new(facts, protocol_text(group->settings.ignore_columns));
    }
    char *text = json_dumps(facts, JSON_COMPACT);
    uint64_t hash = text != NULL ? XXH3_64bits(text, strlen(text)) : 0;
    free(text);
    json_decref(facts);
    return (int64_t)(hash >> 1 | 1);
}

json_t *codec_from_source_state(const struct source_state *state)
{
    json_t *slots = json_array();
    for (size_t i = 0; i < state->slot_count; i++) {
        const struct source_state_slot *slot = &state->slots[i];
        json_array_append_new(
            slots,
            json_pack("{so sb sI so sI so sI sI}", "name", protocol_text(slot->name), "made",
                      slot->made, "floor_lsn", (json_int_t)slot->floor_lsn, "warning",
                      protocol_text(slot->warning), "held_bytes", (json_int_t)slot->held_bytes,
                      "position", protocol_text(slot->position), "position_lsn",
                      (json_int_t)slot->position_lsn, "first_lsn", (json_int_t)slot->first_lsn));
    }
    json_t *tables = json_array();
    for (size_t i = 0; i < state->table_count; i++) {
        const struct source_state_table *table = &state->tables[i];
        json_array_append_new(tables, json_pack("{so so sb so}", "name", protocol_text(table->name),
                                                "diverged", protocol_text(table->diverged),
                                                "loaded", table->loaded, "fingerprint",
                                                protocol_text(table->fingerprint)));
    }
    return json_pack("{so so sb}", "slots", slots, "tables", tables, "replaces_rows",
                     state->replaces_rows);
}

bool codec_to_source_state(const json_t *json, struct source_state *state, struct error *err)
{
    const json_t *slots = json_object_get(json, "slots");
    const json_t *tables = json_object_get(json, "tables");
    struct arena *arena = &state->arena;
    source_state_free(state);
    state->replaces_rows = protocol_flag_at(json, "replaces_rows");
    bool ok = json_is_array(slots) && json_is_array(tables);
    state->slots = arena_alloc(arena, json_array_size(slots), sizeof *state->slots);
    for (size_t i = 0; ok && i < json_array_size(slots); i++) {
        const json_t *item = json_array_get(slots, i);
        state->slots[state->slot_count++] = (struct source_state_slot){
            .name = copy_at(arena, item, "name"),
            .made = protocol_flag_at(item, "made"),
            .floor_lsn = protocol_int_at(item, "floor_lsn"),
            .warning = copy_at(arena, item, "warning"),
            .held_bytes = protocol_int_at(item, "held_bytes"),
            .position = copy_at(arena, item, "position"),
            .position_lsn = protocol_int_at(item, "position_lsn"),
            .first_lsn = protocol_int_at(item, "first_lsn"),
        };
        ok = state->slots[i].name != NULL;
    }
    state->tables = arena_alloc(arena, json_array_size(tables), sizeof *state->tables);
    for (size_t i = 0; ok && i < json_array_size(tables); i++) {
        const json_t *item = json_array_get(tables, i);
        state->tables[state->table_count++] = (struct source_state_table){
            .name = copy_at(arena, item, "name"),
            .loaded = protocol_flag_at(item, "loaded"),
            .fingerprint = copy_at(arena, item, "fingerprint"),
            .diverged = copy_at(arena, item, "diverged"),
        };
        ok = state->tables[i].name != NULL;
    }
    if (!ok) {
        source_state_free(state);
    }
    return ok || protocol_malformed("the source's state", err);
}
