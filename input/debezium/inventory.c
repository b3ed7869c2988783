#include "input/debezium/inventory.h"

#include "base/text.h"
#include "input/debezium/scan.h"
#include "input/json_read.h"

#include <ctype.h>
#include <stdlib.h>

/* An END gives each message a collection of its own, named after a Java object. */
#define MESSAGES "io.debezium.connector.postgresql.LogicalDecodingMessageMonitor"

struct partition_key {
    int32_t number;
    char topic[DEBEZIUM_MAX_TOPIC_SIZE];
};

void inventory_free(struct inventory *inventory, struct backlog *backlog)
{
    for (size_t i = 0; i < inventory->partition_count; i++) {
        backlog_queue_free(backlog, &inventory->partitions[i]->queue);
    }
    for (size_t i = 0; i < inventory->collection_count; i++) {
        free((void *)inventory->collections[i]->partitions);
    }
    free((void *)inventory->partitions);
    free((void *)inventory->collections);
    map_free(&inventory->partitions_by_name, NULL);
    map_free(&inventory->collections_by_name, NULL);
    map_free(&inventory->schemas, NULL);
    buf_free(&inventory->scratch);
    arena_free(&inventory->arena);
}

static size_t make_key(struct slice topic, int32_t number, struct partition_key *key)
{
    key->number = number;
    memcpy(key->topic, topic.data, topic.size);
    return sizeof key->number + topic.size;
}

struct topic_partition *inventory_find_partition(const struct inventory *inventory,
                                                 struct slice topic, int32_t number)
{
    struct partition_key key;
    return topic.size > 0 && topic.size <= sizeof key.topic
               ? map_get(&inventory->partitions_by_name, &key, make_key(topic, number, &key))
               : NULL;
}

static void *refuse_count(int limit, const char *what, struct error *err)
{
    error_record(err, ERROR_INPUT, "the stream has more than the limit of %d %s", limit, what);
    return NULL;
}

static bool is_topic_name(struct slice topic)
{
    bool valid = topic.size > 0 && topic.size <= DEBEZIUM_MAX_TOPIC_SIZE;
    for (size_t i = 0; valid && i < topic.size; i++) {
        char c = topic.data[i];
        valid = isalnum((unsigned char)c) || c == '.' || c == '-' || c == '_';
    }
    return valid;
}

struct topic_partition *inventory_partition(struct inventory *inventory, struct slice topic,
                                            int32_t number, struct error *err)
{
    struct topic_partition *partition = inventory_find_partition(inventory, topic, number);
    if (partition) {
        return partition;
    }
    if (!is_topic_name(topic)) {
        error_record(
            err, ERROR_INPUT,
            "a topic's name must be 1 to %d letters, digits, dots, hyphens and underscores",
            DEBEZIUM_MAX_TOPIC_SIZE);
        return NULL;
    }
    if (inventory->partition_count == DEBEZIUM_MAX_PARTITIONS) {
        return refuse_count(DEBEZIUM_MAX_PARTITIONS, "partitions", err);
    }
    partition = arena_alloc(&inventory->arena, 1, sizeof *partition);
    partition->topic = arena_copy(&inventory->arena, topic.data, topic.size);
    partition->number = number;
    partition->next_offset = -1;
    struct partition_key key;
    map_put(&inventory->partitions_by_name, &key, make_key(topic, number, &key), partition);
    inventory->partitions = mem_grow((void *)inventory->partitions, &inventory->partition_capacity,
                                     inventory->partition_count + 1, sizeof(void *));
    inventory->partitions[inventory->partition_count++] = partition;
    return partition;
}

struct collection *inventory_collection(struct inventory *inventory, struct slice name,
                                        struct error *err)
{
    bool is_messages = slice_starts_with(name, slice_of(MESSAGES));
    name = is_messages ? (struct slice)SLICE(MESSAGES) : name;
    struct collection *collection = map_get(&inventory->collections_by_name, name.data, name.size);
    if (collection) {
        return collection;
    }
    if (name.size == 0 || name.size > JSON_MAX_NAME_SIZE || memchr(name.data, '\0', name.size) ||
        !text_is_utf8(name.data, name.size)) {
        error_record(err, ERROR_INPUT, "a table's name must be text of 1 to %d bytes",
                     JSON_MAX_NAME_SIZE);
        return NULL;
    }
    if (inventory->collection_count == DEBEZIUM_MAX_TABLES) {
        return refuse_count(DEBEZIUM_MAX_TABLES, "tables", err);
    }
    collection = arena_alloc(&inventory->arena, 1, sizeof *collection);
    collection->name = arena_copy(&inventory->arena, name.data, name.size);
    collection->table.id = inventory->collection_count;
    map_put(&inventory->collections_by_name, name.data, name.size, collection);
    inventory->collections =
        mem_grow((void *)inventory->collections, &inventory->collection_capacity,
                 inventory->collection_count + 1, sizeof(void *));
    inventory->collections[inventory->collection_count++] = collection;
    inventory->messages = is_messages ? collection : inventory->messages;
    return collection;
}

static struct slice copy_slice(struct inventory *inventory, struct slice slice)
{
    return (struct slice){arena_copy(&inventory->arena, slice.data, slice.size), slice.size};
}

static struct collection *collection_of(struct inventory *inventory,
                                        const struct envelope *envelope, struct error *err)
{
    if (envelope->op == 'm') {
        return inventory_collection(inventory, (struct slice)SLICE(MESSAGES), err);
    }
    struct buf *name = &inventory->scratch;
    struct scan schema = scan_of(envelope->schema_name);
    struct scan table = scan_of(envelope->table_name);
    name->size = 0;
    scan_string(&schema, false, name);
    size_t schema_size = name->size;
    buf_add_char(name, '.');
    scan_string(&table, false, name);
    if (schema.bad || table.bad || name->size == schema_size + 1) {
        error_record(err, ERROR_INPUT, "its source block names no table");
        return NULL;
    }
    struct collection *collection =
        inventory_collection(inventory, (struct slice){name->data, name->size}, err);
    if (collection && !collection->table.name && collection != inventory->messages) {
        collection->table.connector = envelope->connector;
        collection->table.schema = arena_copy(&inventory->arena, name->data, schema_size);
        collection->table.name = collection->name + schema_size + 1;
        collection->schema_json = copy_slice(inventory, envelope->schema_name);
        collection->name_json = copy_slice(inventory, envelope->table_name);
    }
    return collection;
}

static void add_partition(struct collection *collection, struct topic_partition *partition)
{
    for (size_t i = 0; i < collection->partition_count; i++) {
        if (collection->partitions[i] == partition) {
            return;
        }
    }
    collection->partitions =
        mem_grow((void *)collection->partitions, &collection->partition_capacity,
                 collection->partition_count + 1, sizeof(void *));
    collection->partitions[collection->partition_count++] = partition;
}

bool inventory_follow(struct inventory *inventory, struct topic_partition *partition,
                      const struct envelope *envelope, struct error *err)
{
    const struct collection *last = partition->collection;
    if (!last || !last->table.name || !slice_same(last->name_json, envelope->table_name) ||
        !slice_same(last->schema_json, envelope->schema_name)) {
        partition->collection = collection_of(inventory, envelope, err);
        if (!partition->collection) {
            return false;
        }
        add_partition(partition->collection, partition);
    }
    return inventory_schema(inventory, envelope->key_schema, &partition->key_schema, err) &&
           inventory_schema(inventory, envelope->value_schema, &partition->value_schema, err);
}

bool inventory_schema(struct inventory *inventory, struct slice json,
                      const struct debezium_schema **current, struct error *err)
{
    if (*current && slice_same((*current)->json, json)) {
        return true;
    }
    *current = json.size > 0 ? map_get(&inventory->schemas, json.data, json.size) : NULL;
    if (*current || json.size == 0) {
        return true;
    }
    inventory->schema_bytes += json.size;
    if (inventory->schema_bytes > DEBEZIUM_MAX_SCHEMA_MIB * MEBIBYTE) {
        return refuse_count(DEBEZIUM_MAX_SCHEMA_MIB, "MiB of distinct schemas", err) != NULL;
    }
    if (!text_is_utf8(json.data, json.size)) {
        return error_set(err, ERROR_INPUT, "its schema is not valid UTF-8");
    }
    struct debezium_schema *schema = arena_alloc(&inventory->arena, 1, sizeof *schema);
    *schema = (struct debezium_schema){copy_slice(inventory, json)};
    map_put(&inventory->schemas, json.data, json.size, schema);
    *current = schema;
    return true;
}

const char *inventory_topic_of(struct inventory *inventory, const struct collection *collection)
{
    inventory->scratch.size = 0;
    if (collection->partition_count > 0) {
        buf_add_format(&inventory->scratch, "topic %s", collection->partitions[0]->topic);
    } else {
        buf_add_format(&inventory->scratch, "topic %s.%s",
                       inventory->prefix ? inventory->prefix : "PREFIX",
                       collection == inventory->messages ? "message" : collection->name);
    }
    return buf_text(&inventory->scratch);
}
