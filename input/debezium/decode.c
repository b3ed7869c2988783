#include "input/debezium/decode.h"

#include "base/mem.h"
#include "base/text.h"
#include "input/debezium/field_value.h"
#include "input/debezium/new_snapshot.h"
#include "input/debezium/row_shape.h"
#include "input/debezium/scan.h"
#include "input/json_read.h"
#include "message/carried_definition.h"

#include <stdlib.h>

struct known_table {
    const struct debezium_table *source;
    char *name; /* As changes have it. */
    struct row_shape shape;
};

struct debezium_decoder {
    struct table_set *tables;
    struct known_table **by_id;
    size_t capacity;
    struct map by_name; /* Owns them. */
    struct field_decoder fields;
};

struct debezium_decoder *debezium_decoder_new(struct table_set *tables)
{
    struct debezium_decoder *decoder = mem_zeroed(1, sizeof *decoder);
    decoder->tables = tables;
    return decoder;
}

static void free_known(void *item)
{
    struct known_table *known = item;
    row_shape_free(&known->shape);
    free(known->name);
    free(known);
}

void debezium_decoder_free(struct debezium_decoder *decoder)
{
    if (decoder != NULL) {
        map_free(&decoder->by_name, free_known);
        free((void *)decoder->by_id);
        field_decoder_free(&decoder->fields);
        free(decoder);
    }
}

static bool check_name(const struct debezium_decoder *decoder, const struct debezium_table *source,
                       const char *name, struct error *err)
{
    if (name[0] == '\0' || strlen(name) > JSON_MAX_NAME_SIZE) {
        return error_set(err, ERROR_INPUT, "a table's name does not have 1 to %d bytes",
                         JSON_MAX_NAME_SIZE);
    }
    const struct known_table *other = map_get(&decoder->by_name, name, strlen(name));
    if (other != NULL) {
        error_record(err, ERROR_INPUT, "tables %s.%s and %s.%s would both go by the name %s",
                     other->source->schema, other->source->name, source->schema, source->name,
                     name);
        return error_hint(err, "give each database a connector and a group of its own");
    }
    return true;
}

static struct known_table *find_table(struct debezium_decoder *decoder,
                                      const struct debezium_table *source, struct error *err)
{
    if (source->id < decoder->capacity && decoder->by_id[source->id] != NULL) {
        return decoder->by_id[source->id];
    }
    bool is_bare = source->connector == DEBEZIUM_MYSQL || source->schema[0] == '\0' ||
                   text_equal(source->schema, "public");
    char *name =
        is_bare ? mem_strdup(source->name) : mem_format("%s.%s", source->schema, source->name);
    if (!check_name(decoder, source, name, err)) {
        free(name);
        return NULL;
    }
    size_t had = decoder->capacity;
    decoder->by_id = (struct known_table **)mem_grow((void *)decoder->by_id, &decoder->capacity,
                                                     source->id + 1, sizeof(struct known_table *));
    for (size_t i = had; i < decoder->capacity; i++) {
        decoder->by_id[i] = NULL;
    }
    struct known_table *known = mem_alloc(sizeof *known);
    *known = (struct known_table){source, .name = name};
    map_put(&decoder->by_name, name, strlen(name), known);
    decoder->by_id[source->id] = known;
    return known;
}

/* One of an event's objects on its way to values. */
struct reading {
    struct debezium_decoder *decoder;
    struct row_shape *shape;
    const struct debezium_event *event;
    bool is_misfit; /* Its fields are not those of the shape. */
};

static bool read_field(struct reading *reading, size_t place, struct slice json,
                       struct value *value, struct error *err)
{
    const struct debezium_event *event = reading->event;
    struct field_decoder *fields = &reading->decoder->fields;
    const struct field_type *type = &reading->shape->fields[place].type;
    if (event->table->connector == DEBEZIUM_POSTGRES && !event->in_snapshot &&
        field_is_unchanged(fields, type, json)) {
        if (event->op != CHANGE_INSERT) {
            return true;
        }
        error_record(err, ERROR_INPUT,
                     "an insert has Debezium's placeholder in place of its value");
        return error_hint(err, "keep the records' headers, by which a change of key is known; "
                               "REPLICA IDENTITY FULL has the value sent");
    }
    if (!field_decode(fields, type, json, value, err)) {
        return false;
    }
    if (type->encoding == FIELD_NO_SCHEMA && value->kind == VALUE_TEXT && json.data[0] != '"') {
        row_shape_mark_nested(reading->shape, place, reading->decoder->tables);
    }
    return true;
}

/* If `is_exact`, it must have all of the shape's fields, in their order. */
static bool read_values(struct reading *reading, struct slice json, bool is_exact,
                        const struct value **result, struct error *err)
{
    struct row_shape *shape = reading->shape;
    struct value *values =
        arena_alloc(&reading->decoder->fields.arena, shape->field_count + 1, sizeof *values);
    *result = values;
    struct scan scan = scan_of(json);
    bool is_object = scan_enter(&scan, '{');
    bool has_value = false;
    size_t next = 0;
    for (struct slice name; is_object && scan_field(&scan, &name);) {
        size_t place = row_shape_find(shape, name, next);
        reading->is_misfit = place == shape->field_count || (is_exact && place != next);
        if (reading->is_misfit) {
            return error_set(err, ERROR_INPUT, "its event has a stray column %.*s",
                             SLICE_SHOWN(name));
        }
        if (!read_field(reading, place, scan_value(&scan), &values[place], err)) {
            return error_wrap(err, "column %s", shape->columns[place].name);
        }
        has_value |= values[place].kind != VALUE_ABSENT;
        next = place + 1;
    }
    reading->is_misfit = is_exact && next < shape->field_count;
    return (has_value && !scan.bad && !reading->is_misfit) ||
           error_set(err, ERROR_INPUT, "its event has no values");
}

/* PostgreSQL's `before` is padded with false zeros, so it serves only a table with no key. With
 * schemas off, only the fields of the rows tell that columns have been dropped or renamed. */
static bool read_change(struct reading *reading, struct change *change, struct error *err)
{
    const struct debezium_event *event = reading->event;
    struct slice old = event->key.size > 0 ? event->key : event->before;
    bool is_exact = event->value_schema == NULL;
    arena_reset(&reading->decoder->fields.arena);
    bool ok = (event->op == CHANGE_INSERT ||
               read_values(reading, old, is_exact && event->key.size == 0, &change->key, err)) &&
              (event->op == CHANGE_DELETE ||
               read_values(reading, event->after, is_exact, &change->row, err));
    change->table = reading->shape->table;
    return ok;
}

static bool decode_row(struct debezium_decoder *decoder, struct known_table *known,
                       const struct debezium_event *event, struct change *change, struct error *err)
{
    bool has_key = event->key.size > 0;
    if (event->op != CHANGE_INSERT && !has_key && event->before.size == 0) {
        error_record(err, ERROR_INPUT, "its %s has neither a key nor the old row",
                     change_op_name(event->op));
        return error_hint(err, "give the table a primary key or REPLICA IDENTITY FULL, "
                               "and " DEBEZIUM_NEW_SNAPSHOT_HINT);
    }
    struct row_shape *shape = &known->shape;
    struct reading reading = {decoder, shape, .event = event};
    if (shape->table != NULL && shape->schema == event->value_schema && shape->has_key == has_key) {
        bool ok = read_change(&reading, change, err);
        if (ok || !reading.is_misfit) {
            return ok;
        }
    }
    struct slice old = event->before.size > 0 ? event->before : event->key;
    return row_shape_make(shape, known->name, event, event->after.size > 0 ? event->after : old,
                          decoder->tables, err) &&
           read_change(&reading, change, err);
}

/* A truncate shows no key, so no table can be made from it. */
static const struct table *describe_truncated(struct debezium_decoder *decoder, const char *name,
                                              bool has_schema)
{
    arena_reset(&decoder->fields.arena);
    struct column column =
        carried_definition_column(&(struct carried_definition){0}, &decoder->fields.arena);
    return table_set_intern(decoder->tables,
                            &(struct table){name, &column, .column_count = has_schema});
}

bool debezium_decode(struct debezium_decoder *decoder, const struct debezium_event *event,
                     const struct change_sink *sink, struct error *err)
{
    struct known_table *known = find_table(decoder, event->table, err);
    if (known == NULL) {
        return false;
    }
    struct change change = {.op = event->op};
    if (event->op == CHANGE_TRUNCATE) {
        change.table = describe_truncated(decoder, known->name, event->value_schema != NULL);
    } else if (!decode_row(decoder, known, event, &change, err)) {
        return error_wrap(err, "table %s", known->name);
    }
    return sink->change(sink->context, &change, err);
}
