#include "message/record.h"

/* A record's length comes before its payload but is known only after it. Most fit one byte, so the
 * payload is written where that would put it, and moved if it turns out longer. */
static char *record_open(struct buf *out, enum record_type type, size_t payload_max_size)
{
    char *record = buf_reserve(out, RECORD_PREFIX_MAX_SIZE + payload_max_size);
    record[0] = (char)type;
    return record + 2;
}

static void record_close(struct buf *out, const char *end)
{
    char *length_at = out->data + out->size + 1;
    size_t size = (size_t)(end - (length_at + 1));
    char length[VARINT_MAX_SIZE];
    size_t length_size = (size_t)(wire_put_varint(length, size) - length);
    if (length_size > 1) {
        memmove(length_at + length_size, length_at + 1, size);
    }
    wire_put_varint(length_at, size);
    out->size += 1 + length_size + size;
}

static char *put_sized(char *out, const void *data, size_t size)
{
    out = wire_put_varint(out, size);
    memcpy(out, data, size);
    return out + size;
}

static char *put_name(char *out, const char *name)
{
    return put_sized(out, name, strlen(name));
}

void record_write_table(struct buf *out, uint64_t number, const struct table *table)
{
    size_t max_size = 3 * VARINT_MAX_SIZE + strlen(table->name);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        max_size += 2 * VARINT_MAX_SIZE + strlen(column->name) + strlen(column->type);
    }
    char *at = record_open(out, RECORD_TABLE, max_size);
    at = wire_put_varint(at, number);
    at = put_name(at, table->name);
    at = wire_put_varint(at, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        at = put_name(at, table->columns[i].name);
        at = put_name(at, table->columns[i].type);
    }
    record_close(out, at);
}

static size_t values_max_size(const struct value *values, size_t count)
{
    size_t size = count * (1 + VARINT_MAX_SIZE);
    for (size_t i = 0; i < count; i++) {
        enum value_kind kind = values[i].kind;
        if (kind == VALUE_DECIMAL || kind == VALUE_TEXT || kind == VALUE_BYTES) {
            size += values[i].size;
        }
    }
    return size;
}

static char *put_value(char *at, const struct value *value)
{
    *at++ = (char)value->kind;
    switch (value->kind) {
    case VALUE_ABSENT:
    case VALUE_NULL:
        break;
    case VALUE_BOOL:
        return wire_put_varint(at, value->boolean);
    case VALUE_INT:
        return wire_put_signed(at, value->integer);
    case VALUE_FLOAT: {
        uint64_t bits;
        memcpy(&bits, &value->real, sizeof bits);
        return wire_put_fixed(at, bits);
    }
    case VALUE_DECIMAL:
    case VALUE_TEXT:
    case VALUE_BYTES:
        return put_sized(at, value->data, value->size);
    }
    return at;
}

static void write_truncated_partition(struct buf *out, uint64_t table_number,
                                      const struct partition *partition)
{
    char *at = record_open(out, RECORD_CHANGE,
                           1 + 3 * VARINT_MAX_SIZE + strlen(partition->name) +
                               strlen(partition->condition));
    *at++ = RECORD_OP_TRUNCATE_PARTITION;
    at = wire_put_varint(at, table_number);
    at = put_name(at, partition->name);
    record_close(out, put_name(at, partition->condition));
}

static void write_schema_change(struct buf *out, uint64_t table_number,
                                const struct schema_change *change)
{
    struct buf rest = {0};
    record_write_schema(&rest, change);
    char *at = record_open(out, RECORD_CHANGE, 1 + VARINT_MAX_SIZE + rest.size);
    *at++ = CHANGE_SCHEMA;
    at = wire_put_varint(at, table_number);
    memcpy(at, rest.data, rest.size);
    record_close(out, at + rest.size);
    buf_free(&rest);
}

void record_write_change(struct buf *out, uint64_t table_number, const struct change *change)
{
    if (change->schema != NULL) {
        write_schema_change(out, table_number, change->schema);
        return;
    }
    if (change->partition != NULL) {
        write_truncated_partition(out, table_number, change->partition);
        return;
    }
    enum change_op op = change->op;
    size_t columns = change->table->column_count;
    size_t key_count = op == CHANGE_UPDATE || op == CHANGE_DELETE ? columns : 0;
    size_t row_count = op == CHANGE_INSERT || op == CHANGE_UPDATE ? columns : 0;
    char *at = record_open(out, RECORD_CHANGE,
                           1 + VARINT_MAX_SIZE + values_max_size(change->key, key_count) +
                               values_max_size(change->row, row_count));
    *at++ = (char)op;
    at = wire_put_varint(at, table_number);
    for (size_t i = 0; i < key_count; i++) {
        at = put_value(at, &change->key[i]);
    }
    for (size_t i = 0; i < row_count; i++) {
        at = put_value(at, &change->row[i]);
    }
    record_close(out, at);
}

void record_write_transaction(struct buf *out, const struct transaction *transaction)
{
    char *at = record_open(out, RECORD_TRANSACTION, 3 * VARINT_MAX_SIZE + transaction->size);
    at = wire_put_varint(at, (uint64_t)transaction->lsn);
    at = wire_put_signed(at, transaction->time_us);
    at = wire_put_varint(at, transaction->change_count);
    memcpy(at, transaction->data, transaction->size);
    record_close(out, at + transaction->size);
}
