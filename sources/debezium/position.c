#include "sources/debezium/position.h"

#include <jansson.h>

/* Past its last record a partition may go on with markers, which retention can remove too. */
static int64_t resume_offset(const struct topic_partition *partition)
{
    return partition->resume > partition->mark.offset ? partition->next : partition->resume;
}

char *position_write(struct partitions *all, const struct debezium_position *position,
                     bool is_waiting)
{
    for (size_t i = 0; i < position->offset_count; i++) {
        const struct debezium_offset *offset = &position->offsets[i];
        partitions_get(all, offset->topic, offset->partition)->resume = offset->offset;
    }
    json_t *items = json_array();
    for (size_t i = 0; i < all->count; i++) {
        const struct topic_partition *partition = all->items[i];
        json_array_append_new(items, json_pack("[siIII]", partition->topic, (int)partition->number,
                                               (json_int_t)resume_offset(partition),
                                               (json_int_t)partition->mark.offset,
                                               (json_int_t)partition->mark.hash));
    }
    const struct topic_partition *order = partitions_find(all, all->cluster->address.topic, 0);
    int64_t captured = order == NULL ? 0 : is_waiting ? resume_offset(order) : order->next;
    json_t *json = json_pack("{ss? sI so}", "state", position->state, "captured",
                             (json_int_t)captured, "partitions", items);
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    return text;
}

static bool read_partition(json_t *item, struct partitions *all, struct debezium_offset *offset)
{
    const char *topic = NULL;
    int number = 0;
    json_int_t next = 0;
    json_int_t marked = 0;
    json_int_t hash = 0;
    if (json_unpack(item, "[siIII]", &topic, &number, &next, &marked, &hash) != 0 || next < 0) {
        return false;
    }
    struct topic_partition *partition = partitions_get(all, topic, number);
    partition->next = partition->resume = next;
    partition->mark = (struct partition_mark){marked, hash};
    *offset = (struct debezium_offset){partition->topic, number, next};
    return true;
}

bool position_read(const char *text, struct partitions *all, struct debezium_position *position,
                   struct error *err)
{
    json_t *json = json_loads(text, 0, NULL);
    json_t *items = json_object_get(json, "partitions");
    size_t count = json_array_size(items);
    struct debezium_offset *offsets = arena_alloc(&all->arena, count + 1, sizeof *offsets);
    bool ok = json_is_array(items);
    for (size_t i = 0; ok && i < count; i++) {
        ok = read_partition(json_array_get(items, i), all, &offsets[i]);
    }
    position->state = arena_strdup(&all->arena, json_string_value(json_object_get(json, "state")));
    position->offsets = offsets;
    position->offset_count = count;
    json_decref(json);
    if (!ok) {
        error_record(err, ERROR_INCONSISTENT, "its stored position in the topics is damaged");
    }
    return ok || source_hint_new_snapshot(all->cluster->group, err);
}

int64_t position_captured_offset(const char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    int64_t offset = json_integer_value(json_object_get(json, "captured"));
    json_decref(json);
    return offset;
}
