/* Writes a migration as the schema change that takes the target from the baseline to the present.
 */
#include "sources/sqlite/migration.h"

#include "audit/virtual_table.h"
#include "base/mem.h"
#include "base/text.h"
#include "db/portable_json.h"
#include "db/sqlite/effect.h"

#include <stdlib.h>

struct writer {
    struct migration *migration;
    struct migration_record *record;
    bool *is_touched; /* For each table. */
};

static void tell(struct writer *w, const char *text)
{
    struct buf *out = &w->record->statement;
    buf_add_format(out, "%s%s", out->size > 0 ? ";\n" : "", text);
}

static void add(struct writer *w, const struct migrated_table *table, struct schema_effect effect)
{
    struct buf text = {0};
    if (effect.kind == EFFECT_ROWS_REPLACED) {
        buf_add_text(&text, "/* copy ");
        buf_add_quoted(&text, effect.table, '"');
        buf_add_text(&text, " afresh */");
    } else {
        sqlite_effect_write(&text, &effect);
    }
    tell(w, buf_text(&text));
    buf_free(&text);
    effects_add(&w->record->effects, effect);
    if (table != NULL) {
        w->is_touched[table - w->migration->tables] = true;
    }
}

static void add_indexes(struct writer *w, bool are_new)
{
    const struct migration *migration = w->migration;
    const struct facts *own = are_new ? &migration->after.facts : &migration->before.facts;
    for (const struct fact *index = own->items; index < own->items + own->count; index++) {
        if (!text_equal(index->kind, "index") || !migration_is_users(index)) {
            continue;
        }
        const struct migrated_table *table =
            (are_new ? migration_find_after : migration_find_before)(migration, index->parent);
        if (table == NULL || table->fate == TABLE_LOST || table->fate == TABLE_DROPPED ||
            (table->fate == TABLE_KEPT && !migration_is_renamed(table) &&
             schema_objects_have(are_new ? &migration->before : &migration->after, index))) {
            continue;
        }
        add(w, table,
            (struct schema_effect){are_new ? EFFECT_INDEX_CREATED : EFFECT_INDEX_DROPPED,
                                   are_new ? table->name : table->tracked.name, index->name,
                                   .detail = are_new ? index->value : NULL});
    }
}

/* Rows that are replaced go first, as they need not pass a new column's or index's constraints. */
static void alter_table(struct writer *w, const struct migrated_table *table)
{
    if (table->fate == TABLE_REBUILT || (table->fate == TABLE_KEPT && table->is_copied)) {
        add(w, table, (struct schema_effect){EFFECT_ROWS_REPLACED, .table = table->name});
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        add(w, table, table->columns.items[i]);
    }
}

/* Tables are made last, so that no rename rewrites their foreign keys. */
static void add_tables(struct writer *w)
{
    const struct migration *migration = w->migration;
    const struct migrated_table *end = migration->tables + migration->table_count;
    for (const struct migrated_table *table = migration->tables; table < end; table++) {
        if (table->fate == TABLE_DROPPED) {
            add(w, NULL,
                (struct schema_effect){EFFECT_TABLE_DROPPED, .table = table->tracked.name});
        }
    }
    for (size_t i = 0; i < migration->renames.count; i++) {
        const struct schema_effect *rename = &migration->renames.items[i];
        add(w, migration_find_after(migration, rename->new_name), *rename);
    }
    for (const struct migrated_table *table = migration->tables; table < end; table++) {
        alter_table(w, table);
    }
    for (const struct migrated_table *table = migration->tables; table < end; table++) {
        if (table->fate == TABLE_CREATED || table->fate == TABLE_REBUILT) {
            enum effect_kind kind =
                table->fate == TABLE_CREATED ? EFFECT_TABLE_CREATED : EFFECT_TABLE_ALTERED;
            add(w, table,
                (struct schema_effect){kind, table->name, .detail = table->relation.definition});
        }
    }
}

static bool holds_no_rows(const struct fact *object)
{
    return migration_is_users(object) &&
           (text_equal(object->kind, "view") || text_equal(object->kind, "trigger") ||
            (text_equal(object->kind, "table") &&
             virtual_table_is_derived(virtual_table_kind(object->value))));
}

static void name_other_objects(struct writer *w, bool are_new)
{
    struct migration *migration = w->migration;
    const struct facts *own = are_new ? &migration->after.facts : &migration->before.facts;
    for (const struct fact *object = own->items; object < own->items + own->count; object++) {
        bool is_setting = text_equal(object->kind, SQLITE_FACT_SETTING);
        if ((!holds_no_rows(object) && !is_setting) ||
            (are_new
                 ? schema_objects_have(&migration->before, object)
                 : schema_objects_find(&migration->after, object->kind, object->name) != NULL)) {
            continue;
        }
        effects_add(&w->record->effects, (struct schema_effect){EFFECT_OTHER, .name = object->name,
                                                                .detail = object->kind});
        if (is_setting) {
            facts_add(&w->record->facts, *object);
            tell(w, arena_format(&migration->arena, "PRAGMA %s = %s", object->name, object->value));
        } else {
            tell(w, are_new ? object->value
                            : arena_format(&migration->arena, "DROP %s %s", object->kind,
                                           object->name));
        }
    }
}

/* Every view and trigger is made again: ALTER TABLE fails on one that does not fit for the moment,
 * and triggers fire in the order of their making. */
static void add_other_objects(struct writer *w, bool are_new)
{
    struct migration *migration = w->migration;
    const struct facts *own = are_new ? &migration->after.facts : &migration->before.facts;
    for (const struct fact *object = own->items; object < own->items + own->count; object++) {
        if (holds_no_rows(object) &&
            (!text_equal(object->kind, "table") ||
             !schema_objects_have(are_new ? &migration->before : &migration->after, object))) {
            const char *kind =
                arena_format(&migration->arena, "%s%s",
                             are_new ? SQLITE_FACT_CREATE : SQLITE_FACT_DROP, object->kind);
            facts_add(&w->record->facts,
                      (struct fact){kind, text_equal(object->kind, "trigger") ? object->parent : "",
                                    object->name, are_new ? object->value : ""});
        }
    }
}

/* An FTS5 table keeps options such as its ranking function outside its statement. */
static bool add_search_options(struct writer *w, const struct fact *object, struct error *err)
{
    if (!text_equal(object->kind, "table") || !virtual_table_uses(object->value, "fts5") ||
        schema_objects_have(&w->migration->before, object) ||
        (!holds_no_rows(object) && migration_find_after(w->migration, object->name) == NULL)) {
        return true;
    }
    struct sql_rows *rows = sqlite_list_search_options(w->migration->sqlite->db, object->name, err);
    while (sql_rows_next(rows)) {
        facts_add(&w->record->facts, (struct fact){SQLITE_FACT_CREATE "table", "", object->name,
                                                   sql_rows_text(rows, 0)});
    }
    return sql_rows_end(rows);
}

/* A column keeps its number through a rename, and through a rebuild that keeps its name. */
static int64_t find_number(const struct migrated_table *table, const struct portable_table *before,
                           const char *name)
{
    const char *old_name = name;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct schema_effect *effect = &table->columns.items[i];
        if (text_equal(effect->new_name, name)) {
            old_name = effect->name;
            break;
        }
        if (text_equal(effect->name, name)) {
            old_name = "";
        }
    }
    const struct portable_column *column = portable_find_column(before, old_name);
    return column != NULL ? column->number : 0;
}

/* For a target of the other kind. */
static void add_descriptions(struct writer *w, const struct migrated_table *table)
{
    struct migration *migration = w->migration;
    struct facts *facts = &w->record->facts;
    struct portable_table *after = baseline_describe(&migration->portable, &table->relation);
    const struct fact *stored =
        table->fate == TABLE_CREATED
            ? NULL
            : schema_objects_find(&migration->before, BASELINE_DESCRIPTION, table->tracked.name);
    struct portable_table *before =
        stored != NULL ? portable_json_read(stored->value, SQL_SQLITE, &migration->arena) : NULL;
    if (before != NULL) {
        facts_add(facts, (struct fact){FACT_TABLE_BEFORE, "", table->name, stored->value});
        for (size_t i = 0; i < after->column_count; i++) {
            int64_t number = find_number(table, before, after->columns[i].name);
            after->columns[i].number = number != 0 ? number : ++before->highest_number;
        }
    }
    struct buf text = {0};
    portable_json_write(&text, after);
    facts_add(facts, (struct fact){FACT_TABLE_AFTER, "", table->name, buf_text(&text)});
    buf_free(&text);
    for (size_t i = 0; table->fate != TABLE_KEPT && i < migration->portable.omission_count; i++) {
        const struct portable_omission *omission = &migration->portable.omissions[i];
        if (text_equal(omission->table, table->name)) {
            facts_add(facts, (struct fact){FACT_OMISSION, table->name, omission->what, ""});
        }
    }
}

bool migration_write_record(struct migration *migration, struct migration_record *record,
                            struct error *err)
{
    struct writer w = {migration, record,
                       arena_alloc(&migration->arena, migration->table_count + 1, sizeof(bool))};
    name_other_objects(&w, false);
    add_indexes(&w, false);
    add_tables(&w);
    add_indexes(&w, true);
    name_other_objects(&w, true);
    if (record->effects.count == 0) {
        return true;
    }
    add_other_objects(&w, false);
    add_other_objects(&w, true);
    for (size_t i = 0; i < migration->traces.count; i++) {
        facts_add(&record->facts, migration->traces.items[i]);
    }
    bool ok = portable_read_details(migration->sqlite->db, &migration->portable, err);
    for (size_t i = 0; ok && i < migration->after.facts.count; i++) {
        ok = add_search_options(&w, &migration->after.facts.items[i], err);
    }
    for (size_t i = 0; ok && i < migration->table_count; i++) {
        if (w.is_touched[i]) {
            add_descriptions(&w, &migration->tables[i]);
        }
    }
    return ok;
}
