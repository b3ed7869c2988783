#include "message/column_splits.h"

#include <string.h>

static size_t count_dots(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++) {
        count += *text == '.';
    }
    return count;
}

static void add_splits(struct column_list *splits, const struct listed_column *item,
                       struct arena *arena)
{
    splits->items[splits->count++] = *item;
    const char *entry = arena_format(arena, "%s.%s", item->table, item->name);
    for (const char *dot = strchr(entry, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
        size_t table_size = (size_t)(dot - entry);
        if (table_size > 0 && table_size != strlen(item->table) && dot[1] != '\0') {
            splits->items[splits->count++] = (struct listed_column){
                arena_format(arena, "%.*s", (int)table_size, entry), dot + 1, true};
        }
    }
}

struct column_list column_splits_of_all(const struct column_list *list, struct arena *arena)
{
    size_t most = list->count;
    for (size_t i = 0; i < list->count; i++) {
        most += count_dots(list->items[i].table) + count_dots(list->items[i].name);
    }
    struct column_list splits = *list;
    splits.items = arena_alloc(arena, most + 1, sizeof *splits.items);
    splits.count = 0;
    for (size_t i = 0; i < list->count; i++) {
        add_splits(&splits, &list->items[i], arena);
    }
    return splits;
}

struct column_list column_splits_of(const struct listed_column *item, struct arena *arena)
{
    struct listed_column only = *item;
    return column_splits_of_all(&(struct column_list){&only, .count = 1}, arena);
}
