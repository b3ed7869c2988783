#include "message/column_list.h"

#include "base/text.h"

#include <strings.h>

bool listed_column_parse(const char *entry, struct arena *arena, struct listed_column *column,
                         struct error *err)
{
    size_t skipped = strlen(PUBLIC_PREFIX);
    bool is_in_public = text_starts_with(entry, PUBLIC_PREFIX) && strchr(entry + skipped, '.');
    char *text = arena_strdup(arena, is_in_public ? entry + skipped : entry);
    size_t size = strlen(text);
    column->may_be_absent = size > 0 && text[size - 1] == '?';
    text[size - column->may_be_absent] = '\0';
    char *dot = strrchr(text, '.');
    if (dot == NULL || dot == text || dot[1] == '\0') {
        error_record(err, ERROR_INPUT, "'%s' does not name a column", entry);
        return error_hint(err, "write TABLE.COLUMN or SCHEMA.TABLE.COLUMN, such as people.tax");
    }
    *dot = '\0';
    column->table = text;
    column->name = dot + 1;
    return true;
}

const char *listed_column_text(const struct listed_column *column, struct arena *arena)
{
    bool is_marked = column->may_be_absent || strpbrk(column->name, "?.") != NULL;
    return arena_format(arena, "%s.%s%s", column->table, column->name, is_marked ? "?" : "");
}

struct column_list column_list_copy(const struct column_list *list, struct arena *arena)
{
    struct column_list copy = *list;
    copy.items = arena_alloc(arena, list->count + 1, sizeof *copy.items);
    for (size_t i = 0; i < list->count; i++) {
        const struct listed_column *item = &list->items[i];
        copy.items[i] = (struct listed_column){
            arena_strdup(arena, item->table), arena_strdup(arena, item->name), item->may_be_absent};
    }
    return copy;
}

bool column_list_equal(const struct column_list *a, const struct column_list *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        equal = text_equal(a->items[i].table, b->items[i].table) &&
                text_equal(a->items[i].name, b->items[i].name) &&
                a->items[i].may_be_absent == b->items[i].may_be_absent;
    }
    return equal;
}

bool column_list_same_name(const struct column_list *list, const char *a, const char *b)
{
    return a != NULL && b != NULL && (list->fold_case ? strcasecmp(a, b) : strcmp(a, b)) == 0;
}

/* What follows `name` in `text`, if that is nothing or begins with a dot; else NULL. */
static const char *after_name(const struct column_list *list, const char *text, const char *name)
{
    size_t size = strlen(name);
    int order = list->fold_case ? strncasecmp(text, name, size) : strncmp(text, name, size);
    return order == 0 && (text[size] == '\0' || text[size] == '.') ? text + size : NULL;
}

/* A column's own name may have a dot, so the item is not trusted to be split at the right one. */
bool column_list_matches(const struct column_list *list, const struct listed_column *item,
                         const char *table, const char *column)
{
    const char *rest = after_name(list, item->table, table);
    if (rest == NULL || *rest == '\0') {
        return rest != NULL && column_list_same_name(list, item->name, column);
    }
    const char *last = after_name(list, column, rest + 1);
    return last != NULL && *last == '.' && column_list_same_name(list, item->name, last + 1);
}

bool column_list_has(const struct column_list *list, const char *table, const char *column)
{
    for (size_t i = 0; i < list->count; i++) {
        if (column_list_matches(list, &list->items[i], table, column)) {
            return true;
        }
    }
    return false;
}

bool column_list_has_table(const struct column_list *list, const char *table)
{
    for (size_t i = 0; i < list->count; i++) {
        if (after_name(list, list->items[i].table, table) != NULL) {
            return true;
        }
    }
    return false;
}

size_t column_list_find(const struct column_list *list, const struct listed_column *item,
                        const struct table *table)
{
    size_t i = 0;
    while (i < table->column_count &&
           !column_list_matches(list, item, table->name, table->columns[i].name)) {
        i++;
    }
    return i;
}

/* What is left of a key that loses a column is not unique. */
static void leave_out(const struct column_list *list, struct definition *definition,
                      struct arena *arena)
{
    const struct table all = definition->table;
    struct column *columns = arena_alloc(arena, all.column_count + 1, sizeof *columns);
    bool *not_null = arena_alloc(arena, all.column_count + 1, sizeof *not_null);
    size_t *key = arena_alloc(arena, definition->key_count + 1, sizeof *key);
    size_t count = 0;
    size_t key_count = 0;
    for (size_t i = 0; i < all.column_count; i++) {
        if (column_list_has(list, all.name, all.columns[i].name)) {
            continue;
        }
        for (size_t part = 0; part < definition->key_count; part++) {
            key[part] = definition->key[part] == i ? count : key[part];
            key_count += definition->key[part] == i;
        }
        not_null[count] = definition->not_null[i];
        columns[count++] = all.columns[i];
    }
    definition->table.columns = columns;
    definition->table.column_count = count;
    definition->not_null = not_null;
    definition->key = key;
    definition->key_count = key_count == definition->key_count ? key_count : 0;
    definition->has_ignored = count < all.column_count;
}

void column_list_leave_out(const struct column_list *list, struct definitions *tables)
{
    for (size_t i = 0; list->count > 0 && i < tables->count; i++) {
        leave_out(list, &tables->items[i], &tables->arena);
    }
}

bool column_list_refuse_key(const char *table, const char *column, struct error *err)
{
    error_record(err, ERROR_INPUT,
                 "ignore_columns: %s is a key column of table %s, whose rows cannot be found "
                 "without it",
                 column, table);
    return error_hint(err, "take it out of that list, or add the table to ignore_tables");
}
