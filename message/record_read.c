#include "message/record.h"

#include "base/mem.h"

#include <stdlib.h>

void catalog_free(struct catalog *catalog)
{
    free(catalog->entries);
    *catalog = (struct catalog){0};
}

/* Where `number` is, or would go. */
static size_t catalog_position(const struct catalog *catalog, uint64_t number)
{
    size_t low = 0;
    for (size_t high = catalog->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (catalog->entries[middle].number < number) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static const struct table *catalog_find(const struct catalog *catalog, uint64_t number)
{
    size_t at = catalog_position(catalog, number);
    bool found = at < catalog->count && catalog->entries[at].number == number;
    return found ? catalog->entries[at].table : NULL;
}

void catalog_add(struct catalog *catalog, uint64_t number, const struct table *table)
{
    size_t at = catalog_position(catalog, number);
    struct catalog_entry *entries =
        mem_grow(catalog->entries, &catalog->capacity, catalog->count + 1, sizeof *entries);
    memmove(&entries[at + 1], &entries[at], (catalog->count - at) * sizeof *entries);
    entries[at] = (struct catalog_entry){number, table};
    catalog->entries = entries;
    catalog->count++;
}

const char *record_read_name(struct wire *in, char **room)
{
    size_t size = (size_t)wire_varint(in);
    const char *bytes = wire_take(in, size);
    if (!bytes || in->failed || memchr(bytes, '\0', size)) {
        wire_fail(in);
        return "";
    }
    char *name = memcpy(*room, bytes, size);
    name[size] = '\0';
    *room += size + 1;
    return name;
}

bool record_read_table(struct wire in, struct table_set *tables, struct catalog *catalog)
{
    /* A NUL takes no more room than the length that it replaces. */
    char *names = mem_alloc(in.left + 1);
    char *room = names;
    uint64_t number = wire_varint(&in);
    struct table table = {.name = record_read_name(&in, &room)};
    uint64_t count = wire_varint(&in);
    if (count > TABLE_MAX_COLUMNS) {
        wire_fail(&in);
        count = 0;
    }
    struct column *columns = mem_zeroed((size_t)count + 1, sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        columns[i].name = record_read_name(&in, &room);
        columns[i].type = record_read_name(&in, &room);
    }
    table.columns = columns;
    table.column_count = (size_t)count;

    bool ok = !in.failed && in.left == 0 && !catalog_find(catalog, number);
    if (ok) {
        catalog_add(catalog, number, table_set_intern(tables, &table));
    }
    free(columns);
    free(names);
    return ok;
}

static void read_value(struct wire *in, struct value *value)
{
    value->kind = (enum value_kind)wire_byte(in);
    switch (value->kind) {
    case VALUE_ABSENT:
    case VALUE_NULL:
        return;
    case VALUE_BOOL:
        value->boolean = wire_byte(in) != 0;
        return;
    case VALUE_INT:
        value->integer = wire_signed(in);
        return;
    case VALUE_FLOAT: {
        uint64_t bits = wire_fixed(in);
        memcpy(&value->real, &bits, sizeof bits);
        return;
    }
    case VALUE_DECIMAL:
    case VALUE_TEXT:
    case VALUE_BYTES: {
        uint64_t size = wire_varint(in);
        value->size = (uint32_t)size;
        value->data = wire_take(in, size);
        if (size <= UINT32_MAX) {
            return;
        }
        break;
    }
    }
    wire_fail(in);
}

/* A key with no value would match every row. */
static bool names_a_row(const struct value *key, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (key[i].kind != VALUE_ABSENT) {
            return true;
        }
    }
    return false;
}

static bool read_truncated_partition(struct wire in, const struct table *table, struct arena *arena,
                                     struct change *change)
{
    char *room = arena_alloc(arena, in.left + 1, 1);
    struct partition *partition = arena_alloc(arena, 1, sizeof *partition);
    partition->name = record_read_name(&in, &room);
    partition->condition = record_read_name(&in, &room);
    *change = (struct change){.op = CHANGE_TRUNCATE, .table = table, .partition = partition};
    return !in.failed && in.left == 0;
}

bool record_read_change(struct wire in, const struct catalog *catalog, struct arena *arena,
                        struct change *change)
{
    uint8_t op = wire_byte(&in);
    const struct table *table = catalog_find(catalog, wire_varint(&in));
    if (table && op == RECORD_OP_TRUNCATE_PARTITION) {
        return read_truncated_partition(in, table, arena, change);
    }
    if (table && op == CHANGE_SCHEMA) {
        const struct schema_change *schema = record_read_schema(&in, arena);
        *change = (struct change){.op = CHANGE_SCHEMA, .table = table, .schema = schema};
        return !in.failed && in.left == 0;
    }
    if (!table || op < CHANGE_INSERT || op > CHANGE_TRUNCATE) {
        return false;
    }
    bool has_key = op == CHANGE_UPDATE || op == CHANGE_DELETE;
    bool has_row = op == CHANGE_INSERT || op == CHANGE_UPDATE;
    size_t key_count = has_key ? table->column_count : 0;
    size_t count = key_count + (has_row ? table->column_count : 0);
    struct value *values = arena_alloc(arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        read_value(&in, &values[i]);
    }
    *change = (struct change){
        .op = (enum change_op)op,
        .table = table,
        .key = has_key ? values : NULL,
        .row = has_row ? values + key_count : NULL,
    };
    return !in.failed && in.left == 0 && (!has_key || names_a_row(values, key_count));
}

bool record_read_transaction(struct wire in, struct transaction *transaction)
{
    transaction->lsn = (lsn_t)wire_varint(&in);
    transaction->time_us = wire_signed(&in);
    uint64_t count = wire_varint(&in);
    transaction->change_count = (size_t)count;
    transaction->data = in.at;
    transaction->size = in.left;
    /* Callers allocate by the count, so it must not exceed what the bytes could hold. */
    return !in.failed && count > 0 && count <= in.left;
}

bool record_damaged(const struct frame *frame, const char *cause, struct error *err)
{
    return error_set(err, ERROR_INCONSISTENT, "frame %" PRId64 " is damaged: %s",
                     frame->header.sequence, cause);
}
