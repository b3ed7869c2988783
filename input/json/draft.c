#include "input/json/draft.h"

#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"
#include "input/json/field.h"
#include "input/json_read.h"

#include <stdlib.h>
#include <string.h>

struct known_column {
    struct slice name; /* With a NUL after it. */
    struct buf type;
    size_t index;
};

struct known_table {
    const char *name;
    struct known_column **columns;
    size_t count;
    size_t capacity;
    struct map by_name;
    const struct table *interned; /* NULL when out of date. */
};

struct draft {
    struct table_set *tables;
    struct change_sink sink;
    struct map known;   /* Names to struct known_table. */
    struct arena names; /* What `known` points to. */
    struct buf name;

    struct known_table *table;
    struct arena room;
    size_t next[2]; /* By side: the column after the last one set, which is likely to be next. */
    struct value values[2][TABLE_MAX_COLUMNS];
};

struct draft *draft_new(struct table_set *tables, const struct change_sink *sink)
{
    struct draft *draft = mem_zeroed(1, sizeof *draft);
    draft->tables = tables;
    draft->sink = *sink;
    return draft;
}

static void forget_table(void *value)
{
    struct known_table *table = value;
    for (size_t i = 0; i < table->count; i++) {
        buf_free(&table->columns[i]->type);
    }
    free(table->columns);
    map_free(&table->by_name, NULL);
}

void draft_free(struct draft *draft)
{
    map_free(&draft->known, forget_table);
    arena_free(&draft->names);
    arena_free(&draft->room);
    buf_free(&draft->name);
    free(draft);
}

static bool check_name(const char *what, struct slice name, struct error *err)
{
    if (name.size == 0) {
        return error_set(err, ERROR_INPUT, "a %s name is empty", what);
    }
    if (name.size > JSON_MAX_NAME_SIZE) {
        return error_set(err, ERROR_INPUT, "%s name \"%.*s...\" is over the limit of %d bytes",
                         what, SLICE_SHOWN(name), JSON_MAX_NAME_SIZE);
    }
    if (memchr(name.data, '\0', name.size)) {
        return error_set(err, ERROR_INPUT, "a %s name contains \\u0000", what);
    }
    return true;
}

static struct slice full_name(struct draft *draft, const struct node *schema, struct slice name)
{
    size_t prefix_size = strlen(PUBLIC_PREFIX);
    if (schema && name.size > 0 && schema->text.size > 0 &&
        !slice_same(schema->text, slice_of("public"))) {
        draft->name.size = 0;
        buf_add(&draft->name, schema->text.data, schema->text.size);
        buf_add_char(&draft->name, '.');
        buf_add(&draft->name, name.data, name.size);
        return (struct slice){draft->name.data, draft->name.size};
    }
    if (slice_starts_with(name, slice_of(PUBLIC_PREFIX))) {
        return (struct slice){name.data + prefix_size, name.size - prefix_size};
    }
    return name;
}

bool draft_begin(struct draft *draft, const struct node *schema, const struct node *table,
                 struct error *err)
{
    if (!field_require(table, "table", err)) {
        return false;
    }
    struct slice name = full_name(draft, schema, table->text);
    draft->table = map_get(&draft->known, name.data, name.size);
    if (!draft->table) {
        if (!check_name("table", name, err)) {
            return false;
        }
        draft->table = arena_alloc(&draft->names, 1, sizeof *draft->table);
        draft->table->name = arena_copy(&draft->names, name.data, name.size);
        map_put(&draft->known, name.data, name.size, draft->table);
    }
    for (size_t side = SIDE_KEY; side <= SIDE_ROW; side++) {
        memset(draft->values[side], 0, draft->table->count * sizeof(struct value));
        draft->next[side] = 0;
    }
    arena_reset(&draft->room);
    return true;
}

static struct known_column *add_column(struct draft *draft, struct slice name, struct error *err)
{
    struct known_table *table = draft->table;
    if (!check_name("column", name, err)) {
        return NULL;
    }
    if (table->count == TABLE_MAX_COLUMNS) {
        error_record(err, ERROR_INPUT, "table %s has more columns than the limit of %d",
                     table->name, TABLE_MAX_COLUMNS);
        return NULL;
    }
    struct known_column *column = arena_alloc(&draft->names, 1, sizeof *column);
    column->name = (struct slice){arena_copy(&draft->names, name.data, name.size), name.size};
    column->index = table->count++;
    table->columns =
        mem_grow(table->columns, &table->capacity, table->count, sizeof(struct known_column *));
    table->columns[column->index] = column;
    map_put(&table->by_name, name.data, name.size, column);
    table->interned = NULL;
    draft->values[SIDE_KEY][column->index] = (struct value){.kind = VALUE_ABSENT};
    draft->values[SIDE_ROW][column->index] = (struct value){.kind = VALUE_ABSENT};
    return column;
}

static struct known_column *find_column(struct known_table *table, size_t likely, struct slice name)
{
    if (likely < table->count && slice_same(table->columns[likely]->name, name)) {
        return table->columns[likely];
    }
    return map_get(&table->by_name, name.data, name.size);
}

static bool set_type(struct known_table *table, struct known_column *column, struct slice type,
                     struct error *err)
{
    if (slice_same(type, (struct slice){column->type.data, column->type.size})) {
        return true;
    }
    if (!check_name("type", type, err)) {
        return false;
    }
    column->type.size = 0;
    buf_add(&column->type, type.data, type.size);
    table->interned = NULL;
    return true;
}

bool draft_set(struct draft *draft, enum side side, struct slice column, const struct node *type,
               struct value value, struct error *err)
{
    struct known_column *known = find_column(draft->table, draft->next[side], column);
    if (!known) {
        known = add_column(draft, column, err);
    }
    if (!known || (type && !set_type(draft->table, known, type->text, err))) {
        return false;
    }
    struct value *slot = &draft->values[side][known->index];
    if (slot->kind != VALUE_ABSENT) {
        return error_set(err, ERROR_INPUT, "column \"%s\" of table %s appears twice",
                         known->name.data, draft->table->name);
    }
    *slot = value;
    draft->next[side] = known->index + 1;
    return true;
}

bool draft_key_from_row(struct draft *draft, struct slice column, struct error *err)
{
    const struct known_column *known = find_column(draft->table, draft->next[SIDE_KEY], column);
    if (!known || draft->values[SIDE_ROW][known->index].kind == VALUE_ABSENT) {
        return error_set(err, ERROR_INPUT, "primary key column \"%.*s\" of table %s has no value",
                         SLICE_SHOWN(column), draft->table->name);
    }
    return draft_set(draft, SIDE_KEY, column, NULL, draft->values[SIDE_ROW][known->index], err);
}

char *draft_room(struct draft *draft, size_t size)
{
    return arena_alloc(&draft->room, size + 1, 1);
}

static const struct table *intern(struct draft *draft)
{
    struct known_table *known = draft->table;
    struct column *columns = arena_alloc(&draft->room, known->count + 1, sizeof *columns);
    for (size_t i = 0; i < known->count; i++) {
        columns[i].name = known->columns[i]->name.data;
        columns[i].type = buf_text(&known->columns[i]->type);
    }
    struct table table = {.name = known->name, .columns = columns, .column_count = known->count};
    return table_set_intern(draft->tables, &table);
}

static const struct table *interned(struct draft *draft)
{
    if (!draft->table->interned) {
        draft->table->interned = intern(draft);
    }
    return draft->table->interned;
}

bool draft_send_partition(struct draft *draft, struct slice name, struct slice condition,
                          struct error *err)
{
    struct arena arena = {0};
    const struct partition partition = {arena_copy(&arena, name.data, name.size),
                                        arena_copy(&arena, condition.data, condition.size)};
    struct change change = {CHANGE_TRUNCATE, interned(draft), .partition = &partition};
    bool ok = (strlen(partition.name) + strlen(partition.condition) == name.size + condition.size ||
               error_set(err, ERROR_INPUT, "a partition's name or condition holds a NUL")) &&
              draft->sink.change(draft->sink.context, &change, err);
    arena_free(&arena);
    return ok;
}

bool draft_send(struct draft *draft, enum change_op op, struct error *err)
{
    struct change change = {
        .op = op,
        .table = interned(draft),
        .key = op == CHANGE_UPDATE || op == CHANGE_DELETE ? draft->values[SIDE_KEY] : NULL,
        .row = op == CHANGE_INSERT || op == CHANGE_UPDATE ? draft->values[SIDE_ROW] : NULL,
    };
    return draft->sink.change(draft->sink.context, &change, err);
}
