#include "applier/schedule/footprint.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

#define MIN_FILTER_WORDS 64

enum {
    INSERTS = 1,
    UPDATES = 2,
    DELETES = 4,
    KEYLESS_INSERTS = 8,
    KEYLESS_OTHERS = 16,
};

void footprint_free(struct footprint *footprint)
{
    free(footprint->tables);
    free(footprint->filter);
    *footprint = (struct footprint){0};
}

void footprint_reset(struct footprint *footprint, size_t change_count)
{
    footprint_free(footprint);
    footprint->filter_size = MIN_FILTER_WORDS;
    while (footprint->filter_size < change_count) {
        footprint->filter_size *= 2;
    }
    footprint->filter = mem_zeroed(footprint->filter_size, sizeof *footprint->filter);
}

static uint64_t *word_of(const struct footprint *footprint, uint64_t key)
{
    return &footprint->filter[(key >> 32) & (footprint->filter_size - 1)];
}

static uint64_t bits_of(uint64_t key)
{
    return UINT64_C(1) << (key % 64) | UINT64_C(1) << (key / 64 % 64) |
           UINT64_C(1) << (key / 4096 % 64);
}

static uint8_t use_of(const struct row_write *write)
{
    if (write->op == CHANGE_INSERT) {
        return write->key_count > 0 ? INSERTS : KEYLESS_INSERTS;
    }
    if (write->key_count == 0) {
        return KEYLESS_OTHERS;
    }
    return write->op == CHANGE_UPDATE ? UPDATES : DELETES;
}

void footprint_add(struct footprint *footprint, const struct row_write *write)
{
    size_t had = footprint->table_capacity;
    if (write->table >= had) {
        footprint->tables =
            mem_grow(footprint->tables, &footprint->table_capacity, write->table + 1, 1);
        memset(footprint->tables + had, 0, footprint->table_capacity - had);
    }
    footprint->tables[write->table] |= use_of(write);
    for (size_t i = 0; i < write->key_count; i++) {
        *word_of(footprint, write->keys[i]) |= bits_of(write->keys[i]);
    }
}

/* The uses of its table that a write conflicts with, whatever their keys. Inserts free nothing, so
 * they need no order among themselves. A delete frees values that it does not name. */
static unsigned conflicting_uses(const struct row_write *write)
{
    switch (use_of(write)) {
    case INSERTS:
        return KEYLESS_OTHERS | (write->has_other_keys ? DELETES : 0);
    case KEYLESS_INSERTS:
        return KEYLESS_OTHERS | UPDATES | DELETES;
    case KEYLESS_OTHERS:
        return UINT8_MAX;
    default:
        return KEYLESS_OTHERS | KEYLESS_INSERTS;
    }
}

static unsigned uses_of(const struct footprint *footprint, size_t table)
{
    return table < footprint->table_capacity ? footprint->tables[table] : 0;
}

bool footprint_has_inserts(const struct footprint *footprint, size_t table)
{
    return (uses_of(footprint, table) & INSERTS) != 0;
}

bool footprint_conflicts(const struct footprint *footprint, const struct row_write *write)
{
    unsigned uses = uses_of(footprint, write->table);
    bool conflicts = footprint->is_everything || (uses & conflicting_uses(write)) != 0;
    for (size_t i = 0; !conflicts && uses != 0 && i < write->key_count; i++) {
        uint64_t bits = bits_of(write->keys[i]);
        conflicts = (*word_of(footprint, write->keys[i]) & bits) == bits;
    }
    return conflicts;
}
