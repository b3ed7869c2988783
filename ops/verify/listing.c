/* Puts differences into a reader's terms. */
#include "base/text.h"
#include "message/json_write.h"
#include "ops/verify/compare.h"

#include <stdlib.h>
#include <string.h>

#define SHOWN_VALUE_BYTES 200U

struct listing {
    const struct scan *scan;
    struct arena *arena;
    struct verify_table *table;
};

static struct value shorten(struct value value, struct arena *arena)
{
    if ((value.kind != VALUE_TEXT && value.kind != VALUE_BYTES) ||
        value.size <= SHOWN_VALUE_BYTES) {
        return value;
    }
    value.size = SHOWN_VALUE_BYTES;
    if (value.kind == VALUE_TEXT) {
        while (value.size > 0 && (value.data[value.size] & 0xC0) == 0x80) {
            value.size--;
        }
        value.data = arena_format(arena, "%.*s...", (int)value.size, value.data);
        value.size = (uint32_t)strlen(value.data);
    }
    return value;
}

/* PostgreSQL gives integers as text. A key should read alike whichever side it came from. */
static struct value as_declared(struct value value, const struct column *column)
{
    int64_t integer = 0;
    if (value.kind == VALUE_TEXT && strcasestr(column->type, "int") != NULL &&
        text_to_int64(value.data, value.size, &integer)) {
        return (struct value){.kind = VALUE_INT, .integer = integer};
    }
    return value;
}

static const char *write_key(const struct scan *scan, const struct value *row, struct arena *arena)
{
    const struct definition *table = scan->source;
    struct arena scratch = {0};
    struct value *shown = arena_alloc(&scratch, table->table.column_count, sizeof *shown);
    bool has_key = row_has_key(table, row);
    for (size_t i = 0; i < (has_key ? table->key_count : table->table.column_count); i++) {
        size_t column = has_key ? table->key[i] : i;
        shown[column] = shorten(as_declared(row[column], &table->table.columns[column]), &scratch);
    }
    struct buf text = {0};
    json_write_values(&text, &table->table, shown);
    const char *key = arena_strdup(arena, buf_text(&text));
    buf_free(&text);
    arena_free(&scratch);
    return key;
}

struct verify_difference compare_describe(const struct scan *scan,
                                          const struct spill_difference *difference,
                                          struct arena *arena)
{
    const struct table *table = &scan->source->table;
    bool is_extra = difference->kind == VERIFY_EXTRA;
    struct verify_difference described = {
        .kind = difference->kind,
        .key = write_key(scan, is_extra ? difference->found : difference->given, arena),
        .count = difference->count,
    };
    if (difference->kind != VERIFY_CHANGED) {
        return described;
    }
    described.columns = (const char **)arena_alloc(arena, table->column_count, sizeof(char *));
    for (size_t i = 0; i < table->column_count; i++) {
        if (!row_values_match(&difference->expected[i], &difference->found[i])) {
            described.columns[described.column_count++] =
                arena_strdup(arena, table->columns[i].name);
        }
    }
    return described;
}

static bool list_one(void *context, const struct spill_difference *difference, struct error *err)
{
    (void)err;
    struct listing *listing = context;
    struct verify_table *table = listing->table;
    table->counts[difference->kind] += difference->count;
    if (table->listed == NULL) {
        table->listed = arena_alloc(listing->arena, VERIFY_MAX_LISTED, sizeof *table->listed);
    }
    if (table->listed_count < VERIFY_MAX_LISTED) {
        table->listed[table->listed_count++] =
            compare_describe(listing->scan, difference, listing->arena);
    }
    return true;
}

static int compare_keys(const void *a, const void *b)
{
    return strverscmp(((const struct verify_difference *)a)->key,
                      ((const struct verify_difference *)b)->key);
}

bool compare_list(struct spill *spill, const struct scan *scan, size_t number, struct arena *arena,
                  struct verify_table *result, struct error *err)
{
    struct listing listing = {scan, arena, result};
    if (!spill_visit(spill, number, scan, -1, list_one, &listing, err)) {
        return false;
    }
    if (result->listed_count > 0) {
        qsort(result->listed, result->listed_count, sizeof *result->listed, compare_keys);
    }
    return true;
}
