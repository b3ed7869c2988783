#include "coordinator/rules/ignored_columns.h"

#include "base/text.h"
#include "coordinator/rules/table_list.h"

bool ignored_columns_parse(const char *text, struct arena *arena, struct column_list *list,
                           struct error *err)
{
    struct table_list entries = {0};
    bool ok =
        text == NULL || text_equal(text, "none") || table_list_parse(text, arena, &entries, err);
    list->items = arena_alloc(arena, entries.count + 1, sizeof *list->items);
    for (list->count = 0; ok && list->count < entries.count; list->count++) {
        ok = listed_column_parse(entries.names[list->count], arena, &list->items[list->count], err);
    }
    return ok;
}

const char *ignored_columns_text(const struct column_list *list, struct arena *arena)
{
    struct buf text = {0};
    for (size_t i = 0; i < list->count; i++) {
        table_list_add(&text, listed_column_text(&list->items[i], arena));
    }
    const char *kept = list->count > 0 ? arena_strdup(arena, buf_text(&text)) : NULL;
    buf_free(&text);
    return kept;
}

/* Nothing vouches for the spelling of what `put` is given. */
bool ignored_columns_read(struct group_state *group, struct arena *arena, struct error *err)
{
    bool fold_case = group->routes.fold_case || group->source == NULL;
    group->ignored_columns.fold_case = group->earlier_columns.fold_case = fold_case;
    return ignored_columns_parse(group->settings.ignore_columns, arena, &group->ignored_columns,
                                 err) &&
           ignored_columns_parse(group->earlier_columns_text, arena, &group->earlier_columns, err);
}

/* The setting follows a rename only once every queue has all that lies before it. So a producer
 * that is still below that transaction is about to read it again. */
const struct column_list *ignored_columns_after(const struct group_state *group, lsn_t lsn)
{
    return lsn < group->columns_lsn ? &group->earlier_columns : &group->ignored_columns;
}
