#include "input/debezium/row_shape.h"

#include "base/text.h"
#include "input/debezium/new_snapshot.h"
#include "input/debezium/scan.h"
#include "input/json_read.h"
#include "message/carried_definition.h"

void row_shape_free(struct row_shape *shape)
{
    map_free(&shape->places, NULL);
    arena_free(&shape->arena);
    *shape = (struct row_shape){0};
}

size_t row_shape_find(const struct row_shape *shape, struct slice name, size_t likely)
{
    if (likely < shape->field_count && slice_same(shape->fields[likely].name, name)) {
        return likely;
    }
    const struct row_field *field = map_get(&shape->places, name.data, name.size);
    return field != NULL ? (size_t)(field - shape->fields) : shape->field_count;
}

/* `quoted` is the JSON of its name. */
static bool add_field(struct row_shape *shape, struct slice quoted, struct field_type type,
                      struct error *err)
{
    struct scan scan = scan_of(quoted);
    struct buf text = {0};
    scan_string(&scan, false, &text);
    const char *name = arena_strdup(&shape->arena, buf_text(&text));
    size_t size = text.size;
    buf_free(&text);
    if (scan.bad || size == 0 || size > JSON_MAX_NAME_SIZE || strlen(name) != size ||
        !text_is_utf8(name, size)) {
        return error_set(err, ERROR_INPUT, "a column's name is not UTF-8 text of 1 to %d bytes",
                         JSON_MAX_NAME_SIZE);
    }
    struct slice raw = json_unquoted(quoted);
    struct row_field *field = &shape->fields[shape->field_count];
    *field = (struct row_field){{arena_copy(&shape->arena, raw.data, raw.size), raw.size}, type};
    shape->columns[shape->field_count++] = (struct column){name, type.name};
    return map_put(&shape->places, raw.data, raw.size, field) == NULL ||
           error_set(err, ERROR_INPUT, "it has two columns named %s", name);
}

/* `scan` is inside the list or the object that has the fields. */
static bool make_room(struct row_shape *shape, struct scan scan, bool is_list, struct error *err)
{
    size_t count = 0;
    for (struct slice name; is_list ? scan_element(&scan) : scan_field(&scan, &name); count++) {
        (void)scan_value(&scan);
    }
    if (count == 0 || count >= TABLE_MAX_COLUMNS || scan.bad) {
        return error_set(err, ERROR_INPUT, "its event does not have 1 to %d columns",
                         TABLE_MAX_COLUMNS - 1);
    }
    shape->fields = arena_alloc(&shape->arena, count, sizeof *shape->fields);
    shape->columns = arena_alloc(&shape->arena, count + 1, sizeof *shape->columns);
    return true;
}

static bool read_row(struct row_shape *shape, struct slice row, struct error *err)
{
    static const struct field_type no_schema = {FIELD_NO_SCHEMA, .name = TYPE_NO_SCHEMA};
    struct scan scan = scan_of(row);
    (void)scan_enter(&scan, '{');
    bool ok = make_room(shape, scan, false, err);
    for (struct slice name; ok && scan_field(&scan, &name); (void)scan_value(&scan)) {
        ok = add_field(shape, (struct slice){name.data - 1, name.size + 2}, no_schema, err);
    }
    return ok;
}

/* The list of the row's fields, in the schema of the whole event. */
static struct slice find_fields(struct slice envelope)
{
    struct scan scan = scan_of(json_field(envelope, "fields"));
    for (bool is_list = scan_enter(&scan, '['); is_list && scan_element(&scan);) {
        struct slice part = scan_value(&scan);
        if (slice_equals(json_field(part, "field"), "\"after\"")) {
            return json_field(part, "fields");
        }
    }
    return (struct slice){0};
}

static bool read_key(const struct row_shape *shape, struct slice key,
                     struct carried_definition *definition, struct error *err)
{
    struct scan scan = scan_of(key);
    bool has_key = scan_enter(&scan, '{');
    for (struct slice name; has_key && scan_field(&scan, &name); (void)scan_value(&scan)) {
        size_t place = row_shape_find(shape, name, 0);
        if (place == shape->field_count || definition->key_count == shape->field_count) {
            error_record(err, ERROR_INPUT, "its rows lack the key's column %.*s",
                         SLICE_SHOWN(name));
            return error_hint(
                err, "have the connector include that column, and " DEBEZIUM_NEW_SNAPSHOT_HINT);
        }
        definition->key[definition->key_count++] = place;
    }
    return true;
}

static bool read_schema(struct row_shape *shape, const char *name,
                        const struct debezium_event *event, struct error *err)
{
    struct scan scan = scan_of(find_fields(event->value_schema->json));
    if (!scan_enter(&scan, '[')) {
        return error_set(err, ERROR_INPUT, "the schema of its event does not describe a row");
    }
    if (!make_room(shape, scan, true, err)) {
        return false;
    }
    struct carried_definition definition = {
        .schema_size = text_equal(name, event->table->name) ? 0 : strlen(event->table->schema),
        .is_filled = arena_alloc(&shape->arena, TABLE_MAX_COLUMNS, sizeof(bool)),
    };
    while (scan_element(&scan)) {
        struct slice field = scan_value(&scan);
        definition.is_filled[definition.column_count++] =
            !slice_equals(json_field(field, "optional"), "true") ||
            !json_is_null(json_field(field, "default"));
        if (!add_field(shape, json_field(field, "field"),
                       field_type_of(field, event->table->connector, &shape->arena), err)) {
            return false;
        }
    }
    definition.key = arena_alloc(&shape->arena, shape->field_count, sizeof(size_t));
    if (!read_key(shape, event->key, &definition, err)) {
        return false;
    }
    shape->columns[shape->field_count] = carried_definition_column(&definition, &shape->arena);
    return true;
}

bool row_shape_make(struct row_shape *shape, const char *name, const struct debezium_event *event,
                    struct slice row, struct table_set *tables, struct error *err)
{
    row_shape_free(shape);
    shape->schema = event->value_schema;
    shape->has_key = event->key.size > 0;
    bool has_schema = shape->schema != NULL;
    if (!(has_schema ? read_schema(shape, name, event, err) : read_row(shape, row, err))) {
        return false;
    }
    shape->table =
        table_set_intern(tables, &(struct table){name, shape->columns,
                                                 .column_count = shape->field_count + has_schema});
    return true;
}

void row_shape_mark_nested(struct row_shape *shape, size_t field, struct table_set *tables)
{
    if (!text_equal(shape->columns[field].type, TYPE_NO_SCHEMA_NESTED)) {
        struct table table = *shape->table;
        shape->columns[field].type = TYPE_NO_SCHEMA_NESTED;
        table.columns = shape->columns;
        shape->table = table_set_intern(tables, &table);
    }
}
