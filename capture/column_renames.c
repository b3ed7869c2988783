#include "capture/column_renames.h"

#include "base/text.h"
#include "db/portable_json.h"
#include "message/column_splits.h"
#include "sources/source.h"

struct renaming {
    struct column_list *list;
    const struct schema_change *change;
    struct arena *arena;
};

static bool is_given(const char *text)
{
    return text != NULL && text[0] != '\0';
}

static void add(struct renaming *run, const char *table, const char *name, bool may_be_absent)
{
    struct column_list *list = run->list;
    for (size_t i = 0; i < list->count; i++) {
        if (column_list_matches(list, &list->items[i], table, name)) {
            return;
        }
    }
    struct listed_column *items = arena_alloc(run->arena, list->count + 1, sizeof *items);
    memcpy(items, list->items, list->count * sizeof *items);
    items[list->count++] = (struct listed_column){arena_strdup(run->arena, table),
                                                  arena_strdup(run->arena, name), may_be_absent};
    list->items = items;
}

/* NULL if the change has no such description. Only the names in it are used. */
static const struct portable_table *described(const struct renaming *run, const char *kind,
                                              const char *table)
{
    for (size_t i = 0; i < run->change->fact_count; i++) {
        const struct fact *fact = &run->change->facts[i];
        if (text_equal(fact->kind, kind) && column_list_same_name(run->list, fact->name, table)) {
            return portable_json_read(fact->value, SQL_SQLITE, run->arena);
        }
    }
    return NULL;
}

static bool has_column(const struct renaming *run, const struct portable_table *table,
                       const char *name)
{
    for (size_t i = 0; table != NULL && i < table->column_count; i++) {
        if (column_list_same_name(run->list, table->columns[i].name, name)) {
            return true;
        }
    }
    return false;
}

/* The rows of `from` are now in `to` as well, or may be. So are the columns that the two share. */
static void share(struct renaming *run, const char *from, const char *to, bool is_certain)
{
    const struct portable_table *after = described(run, FACT_TABLE_AFTER, to);
    for (size_t i = 0; after != NULL && i < after->column_count; i++) {
        if (column_list_has(run->list, from, after->columns[i].name)) {
            add(run, to, after->columns[i].name, false);
        }
    }
    for (size_t i = 0, count = run->list->count; is_certain && i < count; i++) {
        if (column_list_same_name(run->list, run->list->items[i].table, from)) {
            add(run, to, run->list->items[i].name, true);
        }
    }
}

/* A table that comes as another goes may be the same one, rebuilt under a new name. */
static void follow_drop(struct renaming *run, const struct schema_effect *drop)
{
    if (is_given(drop->new_name)) {
        share(run, drop->table, drop->new_name, true);
    }
    for (size_t i = 0; i < run->change->effect_count; i++) {
        if (run->change->effects[i].kind == EFFECT_TABLE_CREATED) {
            share(run, drop->table, run->change->effects[i].table, false);
        }
    }
}

static void follow_table(struct renaming *run, const struct schema_effect *effect)
{
    struct column_list *list = run->list;
    if (effect->kind == EFFECT_TABLE_CREATED && is_given(effect->name)) {
        share(run, effect->name, effect->table, true);
    } else if (effect->kind == EFFECT_TABLE_DROPPED) {
        follow_drop(run, effect);
    }
    for (size_t i = 0; i < list->count; i++) {
        struct listed_column *item = &list->items[i];
        if (column_list_same_name(list, item->table, effect->table)) {
            item->may_be_absent |= effect->kind == EFFECT_TABLE_DROPPED;
            item->table = effect->kind == EFFECT_TABLE_RENAMED
                              ? arena_strdup(run->arena, effect->new_name)
                              : item->table;
        }
    }
    /* For an entry that is split at a dot in its column's name. */
    if (effect->kind == EFFECT_TABLE_RENAMED) {
        share(run, effect->table, effect->new_name, false);
    }
}

/* The effects name columns as they were before the change, so only the first that fits counts. */
static void follow_column(struct renaming *run, struct listed_column *item)
{
    for (size_t i = 0; i < run->change->fact_count; i++) {
        const struct fact *fact = &run->change->facts[i];
        if (text_equal(fact->kind, FACT_TRACED_COLUMN) &&
            column_list_matches(run->list, item, fact->parent, fact->name)) {
            item->table = arena_strdup(run->arena, fact->parent);
            item->name = arena_strdup(run->arena, fact->value);
            return;
        }
    }
    for (size_t i = 0; i < run->change->effect_count; i++) {
        const struct schema_effect *effect = &run->change->effects[i];
        bool is_drop = effect->kind == EFFECT_COLUMN_DROPPED;
        if ((is_drop || effect->kind == EFFECT_COLUMN_RENAMED) &&
            column_list_matches(run->list, item, effect->table, effect->name)) {
            *item = (struct listed_column){
                arena_strdup(run->arena, effect->table),
                arena_strdup(run->arena, is_drop ? effect->name : effect->new_name),
                item->may_be_absent || is_drop};
            return;
        }
    }
}

/* A rebuild does not say whether a column that it lacks was dropped or renamed. */
static bool follow_rebuild(struct renaming *run, struct listed_column *item,
                           const struct listed_column *split, struct error *err)
{
    const struct portable_table *before = described(run, FACT_TABLE_BEFORE, split->table);
    const struct portable_table *after = described(run, FACT_TABLE_AFTER, split->table);
    if (after == NULL || !has_column(run, before, split->name) ||
        has_column(run, after, split->name)) {
        return true;
    }
    for (size_t i = 0; !item->may_be_absent && i < after->column_count; i++) {
        const char *name = after->columns[i].name;
        if (!has_column(run, before, name)) {
            error_record(err, ERROR_INPUT,
                         "ignore_columns: table %s was rebuilt without column %s, whose values "
                         "may now be in %s",
                         split->table, split->name, name);
            return error_hint(err,
                              "write the entry as %s.%s? and, if they are, add %s.%s? to the list",
                              split->table, split->name, split->table, name);
        }
    }
    item->may_be_absent = true;
    return true;
}

bool column_renames_follow(struct column_list *list, const struct schema_change *change,
                           struct arena *arena, struct error *err)
{
    struct renaming run = {list, change, arena};
    for (size_t i = 0; i < change->effect_count; i++) {
        if (change->effects[i].kind <= EFFECT_TABLE_RENAMED) {
            follow_table(&run, &change->effects[i]);
        }
    }
    for (size_t i = 0; i < change->fact_count; i++) {
        if (text_equal(change->facts[i].kind, FACT_TRACED_TABLE)) {
            share(&run, change->facts[i].name, change->facts[i].value, true);
        }
    }
    bool ok = true;
    for (size_t i = 0; ok && i < list->count; i++) {
        follow_column(&run, &list->items[i]);
        const struct column_list splits = column_splits_of(&list->items[i], arena);
        for (size_t j = 0; ok && j < splits.count; j++) {
            ok = follow_rebuild(&run, &list->items[i], &splits.items[j], err);
        }
    }
    return ok;
}
