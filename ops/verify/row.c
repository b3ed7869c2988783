#include "ops/verify/row.h"

#include "message/wire.h"

#include <xxhash.h>

static bool has_data(enum value_kind kind)
{
    return kind == VALUE_DECIMAL || kind == VALUE_TEXT || kind == VALUE_BYTES;
}

/* With the kind, and any data, this is all that there is to a value. */
static uint64_t number_of(const struct value *value)
{
    uint64_t bits = 0;
    if (has_data(value->kind)) {
        bits = value->size;
    } else if (value->kind == VALUE_BOOL) {
        bits = value->boolean;
    } else if (value->kind == VALUE_INT) {
        bits = (uint64_t)value->integer;
    } else if (value->kind == VALUE_FLOAT) {
        memcpy(&bits, &value->real, sizeof bits);
    }
    return bits;
}

static void pack(struct buf *out, const struct value *value)
{
    size_t size = has_data(value->kind) ? value->size : 0;
    char *at = buf_reserve(out, 1 + VARINT_MAX_SIZE + size);
    *at = (char)value->kind;
    at = wire_put_varint(at + 1, number_of(value));
    if (size > 0) {
        memcpy(at, value->data, size);
    }
    out->size = (size_t)(at - out->data) + size;
}

void row_pack(struct buf *out, const struct value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pack(out, &values[i]);
    }
}

void row_unpack(const char *data, size_t size, struct value *values, size_t count)
{
    struct wire in = {.at = data, .left = size};
    for (size_t i = 0; i < count; i++) {
        struct value *value = &values[i];
        *value = (struct value){.kind = (enum value_kind)wire_byte(&in)};
        uint64_t number = wire_varint(&in);
        if (has_data(value->kind)) {
            value->size = (uint32_t)number;
            value->data = wire_take(&in, number);
        } else if (value->kind == VALUE_BOOL) {
            value->boolean = number != 0;
        } else if (value->kind == VALUE_FLOAT) {
            memcpy(&value->real, &number, sizeof number);
        } else {
            value->integer = (int64_t)number;
        }
    }
}

bool row_has_key(const struct definition *table, const struct value *values)
{
    for (size_t i = 0; i < table->key_count; i++) {
        if (values[table->key[i]].kind == VALUE_NULL) {
            return false;
        }
    }
    return table->key_count > 0;
}

struct row_hash row_hash(const struct scan *scan, const struct value *values, uint64_t seed,
                         struct buf *scratch)
{
    const struct definition *table = scan->source;
    scratch->size = 0;
    for (size_t i = 0; i < table->table.column_count; i++) {
        pack(scratch, &values[i]);
    }
    XXH128_hash_t whole = XXH3_128bits_withSeed(scratch->data, scratch->size, seed);
    struct row_hash hash = {whole.low64, {whole.low64, whole.high64}};
    if (row_has_key(table, values)) {
        scratch->size = 0;
        for (size_t i = 0; i < table->key_count; i++) {
            pack(scratch, &values[table->key[i]]);
        }
        hash.key = XXH3_64bits(scratch->data, scratch->size);
    }
    return hash;
}

bool row_values_match(const struct value *a, const struct value *b)
{
    return a->kind == b->kind && number_of(a) == number_of(b) &&
           (!has_data(a->kind) || memcmp(a->data, b->data, a->size) == 0);
}

size_t row_keep(struct value *values, size_t count, struct arena *arena)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += has_data(values[i].kind) ? values[i].size : 0;
    }
    char *room = arena_alloc(arena, size + 1, 1);
    for (size_t i = 0; i < count; i++) {
        if (has_data(values[i].kind)) {
            values[i].data = memcpy(room, values[i].data, values[i].size);
            room += values[i].size;
        }
    }
    return size + count * sizeof *values;
}
