#include "capture/column_filter.h"

#include "base/mem.h"
#include "base/text.h"
#include "capture/column_facts.h"
#include "capture/column_renames.h"
#include "capture/streamed_columns.h"
#include "message/carried_definition.h"

#include <stdlib.h>

static const bool nothing_ignored;

static void forget_masks(struct column_filter *filter)
{
    free((void *)filter->masks);
    filter->masks = NULL;
    filter->mask_count = 0;
}

void column_filter_free(struct column_filter *filter)
{
    forget_masks(filter);
    arena_free(&filter->arena);
    arena_free(&filter->scratch);
}

void column_filter_begin(struct column_filter *filter, const struct column_list *list)
{
    filter->has_followed = false;
    if (list->fold_case != filter->list.fold_case || !column_list_equal(list, &filter->list)) {
        forget_masks(filter);
        arena_reset(&filter->arena);
        filter->list = column_list_copy(list, &filter->arena);
    }
}

/* A source's rows have every column, so one that is missing has been renamed or dropped unseen. */
static bool check_present(const struct column_list *list, const struct table *table,
                          struct error *err)
{
    if (table->column_count == 1 && text_equal(table->columns[0].name, TABLE_COUNTER_COLUMN)) {
        return true;
    }
    for (const struct listed_column *item = list->items; item < list->items + list->count; item++) {
        if (!item->may_be_absent && column_list_same_name(list, item->table, table->name) &&
            column_list_find(list, item, table) == table->column_count) {
            error_record(err, ERROR_INPUT,
                         "ignore_columns: a row of table %s has no column %s, whose values may "
                         "be under another name",
                         table->name, item->name);
            return error_hint(err,
                              "list each name that the column has had with a question mark after "
                              "it, as in %s.%s?",
                              item->table, item->name);
        }
    }
    return true;
}

static bool has_mask(const struct column_filter *filter, const struct table *table)
{
    return table->id < filter->mask_count && filter->masks[table->id] != NULL;
}

bool column_filter_meets_table(const struct column_filter *filter, const struct change *change)
{
    return change->op != CHANGE_TRUNCATE && change->schema == NULL &&
           !has_mask(filter, change->table);
}

static const bool *mask_for(struct column_filter *filter, const struct group_state *group,
                            const struct table *table, struct error *err)
{
    if (has_mask(filter, table)) {
        return filter->masks[table->id];
    }
    if ((group->source != NULL || streamed_columns_are_whole(table)) &&
        !routes_ignore(&group->routes, table->name) && !check_present(&filter->list, table, err)) {
        return NULL;
    }
    size_t had = filter->mask_count;
    filter->masks = (const bool **)mem_grow((void *)filter->masks, &filter->mask_count,
                                            table->id + 1, sizeof *filter->masks);
    for (size_t i = had; i < filter->mask_count; i++) {
        filter->masks[i] = NULL;
    }
    bool *mask = arena_alloc(&filter->arena, table->column_count + 1, sizeof *mask);
    bool has_any = false;
    for (size_t i = 0; i < table->column_count; i++) {
        mask[i] = column_list_has(&filter->list, table->name, table->columns[i].name);
        has_any |= mask[i];
    }
    filter->masks[table->id] = has_any ? mask : &nothing_ignored;
    return filter->masks[table->id];
}

/* An old row that is given whole can spare a column: rows that differ only there are alike at the
 * target. One that is given in part is given by its key. */
static bool check_key(const struct change *change, const bool *mask, struct error *err)
{
    const struct table *table = change->table;
    const char *ignored = NULL;
    bool is_whole = true;
    bool has_other = false;
    size_t count = table->column_count - table_carries_definition(table);
    for (size_t i = 0; i < count; i++) {
        bool is_given = change->key[i].kind != VALUE_ABSENT;
        if (mask[i]) {
            ignored = is_given ? table->columns[i].name : ignored;
        } else if (!text_equal(table->columns[i].name, TABLE_ROWID_COLUMN)) {
            is_whole &= is_given;
            has_other |= is_given;
        }
    }
    return ignored == NULL || (is_whole && has_other) ||
           column_list_refuse_key(table->name, ignored, err);
}

static const struct value *masked(struct column_filter *filter, const struct value *values,
                                  const bool *mask, size_t count)
{
    if (values == NULL) {
        return NULL;
    }
    struct value *kept = arena_alloc(&filter->scratch, count, sizeof *kept);
    for (size_t i = 0; i < count; i++) {
        kept[i] = mask[i] ? (struct value){.kind = VALUE_ABSENT} : values[i];
    }
    return kept;
}

static bool follow(struct column_filter *filter, struct change *change, struct error *err)
{
    arena_reset(&filter->scratch);
    struct column_list list = column_list_copy(&filter->list, &filter->scratch);
    if (!column_renames_follow(&list, change->schema, &filter->scratch, err)) {
        return false;
    }
    bool has_followed = filter->has_followed || !column_list_equal(&list, &filter->list);
    column_filter_begin(filter, &list);
    filter->has_followed = has_followed;
    change->schema = column_facts_rewrite(&filter->list, change->schema, &filter->scratch);
    return true;
}

bool column_filter_apply(struct column_filter *filter, const struct group_state *group,
                         struct change *change, struct error *err)
{
    if (change->op == CHANGE_TRUNCATE) {
        return true;
    }
    if (change->schema != NULL) {
        return filter->list.count == 0 || follow(filter, change, err);
    }
    const bool *mask = mask_for(filter, group, change->table, err);
    if (mask == NULL || mask == &nothing_ignored) {
        return mask != NULL;
    }
    if (change->key != NULL && !check_key(change, mask, err) &&
        !routes_ignore(&group->routes, change->table->name)) {
        return false;
    }
    arena_reset(&filter->scratch);
    change->key = masked(filter, change->key, mask, change->table->column_count);
    change->row = masked(filter, change->row, mask, change->table->column_count);
    return true;
}
