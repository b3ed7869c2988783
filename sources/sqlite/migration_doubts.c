/* Decides whether the log can be trusted for a table that is still the same one.
 *
 * Each statement raises schema_version. Those that no difference accounts for are untraced. One may
 * be a VACUUM. Two may be a column that was dropped and added again, or a name, a unique index or a
 * trigger that came and went while the table was written to. */
#include "sources/sqlite/migration.h"

#include "base/mem.h"
#include "base/text.h"
#include "sources/sqlite/drift.h"
#include "sources/sqlite/triggers.h"

#include <stdlib.h>

/* The table's indexes, or triggers, that are in both schemas alike. */
static int64_t count_same(const struct migration *migration, const char *kind, const char *table)
{
    int64_t count = 0;
    for (size_t i = 0; i < migration->after.facts.count; i++) {
        const struct fact *object = &migration->after.facts.items[i];
        count += text_equal(object->kind, kind) && sqlite3_stricmp(object->parent, table) == 0 &&
                 schema_objects_have(&migration->before, object);
    }
    return count;
}

/* This and the next two count the fewest statements that could have had the result. */
static int64_t count_for_table(const struct migration *migration,
                               const struct migrated_table *table)
{
    if (table->fate == TABLE_KEPT) {
        return (int64_t)table->columns.count + migration_is_renamed(table);
    }
    if (table->fate == TABLE_REBUILT && table->trigger_count == 0) {
        int64_t remade = 2 + count_same(migration, "index", table->name) +
                         count_same(migration, "trigger", table->name);
        return remade < TRIGGERS_ALLOWING_DDL ? remade : TRIGGERS_ALLOWING_DDL;
    }
    return table->fate == TABLE_CREATED || table->fate == TABLE_DROPPED;
}

static bool is_dependent(const struct fact *object)
{
    return text_equal(object->kind, "index") || text_equal(object->kind, "trigger") ||
           text_equal(object->kind, "view");
}

/* An object goes with its table, and ALTER TABLE rewrites its text, at no further count. */
static int64_t count_for_old(const struct migration *migration, const struct fact *object,
                             bool has_altered_table)
{
    if (schema_objects_find(&migration->after, object->kind, object->name) != NULL) {
        return has_altered_table || schema_objects_have(&migration->after, object) ? 0 : 2;
    }
    const struct migrated_table *table = migration_find_before(migration, object->parent);
    return text_equal(object->kind, "view") || text_equal(object->kind, "table") ||
           (table != NULL && table->fate == TABLE_KEPT);
}

static int64_t count_traced(const struct migration *migration)
{
    const struct facts *before = &migration->before.facts;
    const struct facts *after = &migration->after.facts;
    int64_t count = 0;
    bool has_altered_table = false;
    for (size_t i = 0; i < migration->table_count; i++) {
        count += count_for_table(migration, &migration->tables[i]);
        has_altered_table = has_altered_table || migration->tables[i].fate != TABLE_KEPT;
    }
    for (size_t i = 0; i < before->count; i++) {
        has_altered_table =
            has_altered_table || (text_equal(before->items[i].kind, "table") &&
                                  !schema_objects_have(&migration->after, &before->items[i]));
    }
    for (size_t i = 0; i < before->count; i++) {
        if (is_dependent(&before->items[i]) || !migration_is_users(&before->items[i])) {
            count += count_for_old(migration, &before->items[i], has_altered_table);
        }
    }
    for (size_t i = 0; i < after->count; i++) {
        const struct fact *object = &after->items[i];
        count += (is_dependent(object) || !migration_is_users(object)) &&
                 schema_objects_find(&migration->before, object->kind, object->name) == NULL;
    }
    return count;
}

static int64_t version_of(const struct schema_objects *objects)
{
    const struct fact *version = schema_objects_find(objects, BASELINE_VERSION, "schema");
    return version != NULL ? strtoll(version->value, NULL, 10) : 0;
}

/* VACUUM keeps the rowids of a table that has an index. */
static bool may_be_renumbered(const struct migration *migration, const struct migrated_table *table,
                              int64_t untraced)
{
    bool is_indexed = untraced < 3 && count_same(migration, "index", table->name) > 0;
    for (size_t i = 0; i < table->relation.column_count; i++) {
        is_indexed = is_indexed || table->relation.columns[i].is_permanent;
    }
    return untraced > 0 && !is_indexed && relation_bare_rowid(&table->relation) != NULL;
}

/* Only the last of the old columns can have been dropped and added again unseen. In a table that
 * nobody wrote to, all rows would then have the same value in it. */
static bool may_be_reset(const struct migration *migration, const struct migrated_table *table,
                         bool *may, struct error *err)
{
    const struct relation *relation = &table->relation;
    size_t added = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        added += table->columns.items[i].kind == EFFECT_COLUMN_ADDED;
    }
    const struct relation_column *last = &relation->columns[relation->column_count - 1];
    while (last > relation->columns && (last->generated || added-- > 0)) {
        last--;
    }
    char *text = mem_format(
        "SELECT EXISTS (SELECT 1 FROM %s NOT INDEXED) AND NOT EXISTS (SELECT 1 FROM %s NOT INDEXED"
        " WHERE %s COLLATE BINARY IS NOT (SELECT %s FROM %s NOT INDEXED))",
        relation->quoted, relation->quoted, last->quoted, last->quoted, relation->quoted);
    bool ok = last->is_permanent || sql_query_bool(migration->sqlite->db, text, NULL, may, err);
    free(text);
    return ok;
}

static bool has_sure_key(const struct relation *relation)
{
    bool has_key = false;
    bool may_be_null = false;
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct relation_column *column = &relation->columns[i];
        has_key = has_key || column->key_position != 0;
        may_be_null = may_be_null || (column->key_position != 0 && !column->not_null);
    }
    return has_key && (!may_be_null || relation_bare_rowid(relation) == NULL);
}

/* Whether a change to a column calls for a copy. A row with no key is found by all its old values,
 * which the log may lack. Only a constant default means the same to every kind of target. */
static bool spoils_log(const struct migration *migration, const struct migrated_table *table,
                       const struct schema_effect *effect, bool is_written)
{
    static const char *const rowids[] = {"rowid", "_rowid_", "oid"};
    for (size_t i = 0; i < COUNT_OF(rowids); i++) {
        if (sqlite3_stricmp(effect->name, rowids[i]) == 0 ||
            sqlite3_stricmp(effect->new_name, rowids[i]) == 0) {
            return true;
        }
    }
    if (effect->kind != EFFECT_COLUMN_ADDED) {
        return is_written && !has_sure_key(&table->relation);
    }
    const struct portable_table *described = portable_find(&migration->portable, table->name);
    const struct portable_column *column =
        described != NULL ? portable_find_column(described, effect->name) : NULL;
    return column == NULL || column->default_kind > DEFAULT_CONSTANT;
}

static bool weigh(struct migration *migration, struct migrated_table *table, int64_t untraced,
                  struct error *err)
{
    struct tracked tracked = table->tracked;
    struct drift drift = {.relation = table->relation};
    bool is_written = false;
    tracked.name = table->name;
    if (!drift_judge_gaps(migration->sqlite, &tracked, migration->since, &migration->arena, &drift,
                          err) ||
        !drift_is_written(migration->sqlite, &tracked, migration->since, &is_written, err)) {
        return false;
    }
    bool is_altered = table->columns.count > 0 || migration_is_renamed(table);
    table->is_stale =
        drift.stale || is_altered || !text_equal(tracked.definition, table->relation.definition);
    table->is_reread = is_altered;
    table->is_copied = drift.loss != NULL || (is_written && untraced >= 2) ||
                       may_be_renumbered(migration, table, untraced);
    for (size_t i = 0; !table->is_copied && i < table->columns.count; i++) {
        table->is_copied = spoils_log(migration, table, &table->columns.items[i], is_written);
    }
    return table->is_copied || untraced < 2 ||
           may_be_reset(migration, table, &table->is_copied, err);
}

bool migration_weigh_doubts(struct migration *migration, struct error *err)
{
    int64_t untraced =
        version_of(&migration->after) - version_of(&migration->before) - count_traced(migration);
    bool ok = true;
    for (size_t i = 0; ok && i < migration->table_count; i++) {
        struct migrated_table *table = &migration->tables[i];
        /* It is below zero only if the application has set the version itself. */
        ok = table->fate != TABLE_KEPT || table->relation.is_virtual ||
             weigh(migration, table, untraced < 0 ? INT64_MAX : untraced, err);
    }
    return ok;
}
