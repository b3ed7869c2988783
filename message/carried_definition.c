/* The text is "=", a letter for each column, the size of the schema, and the key: "=vnn 0 2 0". */
#include "message/carried_definition.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct column carried_definition_column(const struct carried_definition *definition,
                                        struct arena *arena)
{
    struct buf text = {0};
    buf_add_char(&text, '=');
    for (size_t i = 0; i < definition->column_count; i++) {
        buf_add_char(&text, definition->is_filled[i] ? 'v' : 'n');
    }
    buf_add_format(&text, " %zu", definition->schema_size);
    for (size_t i = 0; i < definition->key_count; i++) {
        buf_add_format(&text, " %zu", definition->key[i]);
    }
    struct column column = {TABLE_DEFINITION_COLUMN, arena_strdup(arena, buf_text(&text))};
    buf_free(&text);
    return column;
}

bool table_carries_definition(const struct table *table)
{
    const struct column *last =
        table->column_count > 0 ? &table->columns[table->column_count - 1] : NULL;
    return last != NULL && last->type[0] == '=' && text_equal(last->name, TABLE_DEFINITION_COLUMN);
}

static bool take_below(const char **text, size_t limit, size_t *number)
{
    if (**text != ' ') {
        return false;
    }
    char *end = NULL;
    *number = strtoul(*text + 1, &end, 10);
    *text = end;
    return *number < limit;
}

bool carried_definition_read(const struct table *table, struct arena *arena,
                             struct carried_definition *definition)
{
    if (!table_carries_definition(table)) {
        return false;
    }
    size_t count = table->column_count - 1;
    const char *text = table->columns[count].type + 1;
    if (strspn(text, "vn") != count) {
        return false;
    }
    *definition = (struct carried_definition){
        .column_count = count,
        .is_filled = arena_alloc(arena, count + 1, sizeof(bool)),
        .key = arena_alloc(arena, count + 1, sizeof(size_t)),
    };
    for (size_t i = 0; i < count; i++) {
        definition->is_filled[i] = *text++ == 'v';
    }
    bool ok = take_below(&text, strlen(table->name), &definition->schema_size);
    while (ok && *text != '\0') {
        ok = definition->key_count < count &&
             take_below(&text, count, &definition->key[definition->key_count++]);
    }
    return ok;
}

bool type_has_no_schema(const char *type)
{
    return type[0] == '(' &&
           (text_equal(type, TYPE_NO_SCHEMA) || text_equal(type, TYPE_NO_SCHEMA_NESTED));
}
