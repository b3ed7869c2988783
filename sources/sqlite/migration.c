/* Finds out what has become of each table. */
#include "sources/sqlite/migration.h"

#include "audit/virtual_table.h"
#include "base/mem.h"
#include "base/text.h"
#include "sources/sqlite/drift.h"
#include "sources/sqlite/triggers.h"

#include <stdlib.h>

void effects_add(struct effects *effects, struct schema_effect effect)
{
    effects->items =
        mem_grow(effects->items, &effects->capacity, effects->count + 1, sizeof *effects->items);
    effects->items[effects->count++] = effect;
}

const struct migrated_table *migration_find_before(const struct migration *migration,
                                                   const char *name)
{
    for (size_t i = 0; i < migration->table_count; i++) {
        if (sqlite3_stricmp(migration->tables[i].tracked.name, name) == 0) {
            return &migration->tables[i];
        }
    }
    return NULL;
}

const struct migrated_table *migration_find_after(const struct migration *migration,
                                                  const char *name)
{
    for (size_t i = 0; i < migration->table_count; i++) {
        if (sqlite3_stricmp(migration->tables[i].name, name) == 0) {
            return &migration->tables[i];
        }
    }
    return NULL;
}

bool migration_is_renamed(const struct migrated_table *table)
{
    return table->name != NULL && table->tracked.name != NULL &&
           !text_equal(table->name, table->tracked.name);
}

bool migration_is_users(const struct fact *object)
{
    return sqlite3_strlike("lockstep\\_%", object->name, '\\') != 0;
}

/* A table is the same one if it has all the triggers that we made, and they still read it, which
 * they do not after a rename under legacy_alter_table. A virtual table's comparison would show
 * whatever else has happened to it. */
static bool follow_table(struct migration *migration, struct migrated_table *table,
                         struct error *err)
{
    const struct tracked *tracked = &table->tracked;
    if (virtual_table_kind(tracked->definition) != VIRTUAL_NONE) {
        const struct fact *now = schema_objects_find(&migration->after, "table", tracked->name);
        table->name = now != NULL && text_equal(now->value, tracked->definition) ? now->name : NULL;
        return true;
    }
    struct sql_rows *rows = sqlite_source_query(
        migration->sqlite,
        "SELECT count(*), min(tbl_name), max(rowid) < (SELECT rowid FROM sqlite_schema"
        " WHERE name = '@newest') AND max(instr(sql, printf(' FROM \"%w\" AS ', tbl_name)))"
        " FROM sqlite_schema WHERE type = 'trigger' AND name GLOB '@' || $1 || '*'",
        SQL_ARGS(sql_text(tracked->stem)), err);
    if (sql_rows_next(rows)) {
        table->trigger_count = (int)sql_rows_int(rows, 0);
        if (table->trigger_count == TRIGGERS_ALLOWING_DDL && sql_rows_int(rows, 2) != 0) {
            table->name = arena_strdup(&migration->arena, sql_rows_text(rows, 1));
        } else if (table->trigger_count > 0 && !text_equal(sql_rows_text(rows, 1), tracked->name)) {
            facts_add(&migration->traces,
                      (struct fact){FACT_TRACED_TABLE, "", tracked->name, sql_rows_text(rows, 1)});
        }
    }
    return sql_rows_end(rows);
}

/* Another table that has taken the name of one that is gone is its rebuilt form. */
static void find_successor(struct migration *migration, struct migrated_table *table)
{
    const struct fact *now = schema_objects_find(&migration->after, "table", table->tracked.name);
    bool is_rebuilt = now != NULL && migration_find_after(migration, now->name) == NULL &&
                      !virtual_table_is_derived(virtual_table_kind(now->value));
    table->fate = is_rebuilt ? TABLE_REBUILT : TABLE_DROPPED;
    table->name = is_rebuilt ? now->name : NULL;
}

/* One that was there before and was not tracked stays so. One that cannot be logged is left for the
 * audit to name, if a queue claims it. */
static bool add_if_created(struct migration *migration, const struct fact *object,
                           struct error *err)
{
    if (!text_equal(object->kind, "table") || !migration_is_users(object) ||
        migration_find_after(migration, object->name) != NULL ||
        (schema_objects_find(&migration->before, "table", object->name) != NULL &&
         migration_find_before(migration, object->name) == NULL)) {
        return true;
    }
    struct migrated_table table = {.name = object->name, .fate = TABLE_CREATED};
    if (!relation_read(migration->sqlite, table.name, &migration->arena, &table.relation, err)) {
        return err->kind == ERROR_INPUT;
    }
    migration->tables[migration->table_count++] = table;
    return true;
}

static bool read_relation(struct migration *migration, struct migrated_table *table,
                          struct error *err)
{
    if (table->name == NULL ||
        relation_read(migration->sqlite, table->name, &migration->arena, &table->relation, err)) {
        return table->fate != TABLE_KEPT || table->relation.is_virtual ||
               migration_match_columns(migration, table, err);
    }
    table->fate = TABLE_LOST;
    return err->kind == ERROR_INPUT;
}

static bool find_tables(struct migration *migration, struct error *err)
{
    struct sql_rows *rows = migration->tracked_rows = sqlite_source_query(
        migration->sqlite, TRACKED_SELECT " WHERE definition NOT NULL", NULL, err);
    const struct facts *present = &migration->after.facts;
    migration->tables = arena_alloc(&migration->arena, sql_rows_count(rows) + present->count,
                                    sizeof *migration->tables);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        struct migrated_table *table = &migration->tables[migration->table_count++];
        table->tracked = tracked_at(rows);
        ok = follow_table(migration, table, err);
    }
    for (size_t i = 0; ok && i < migration->table_count; i++) {
        if (migration->tables[i].name == NULL) {
            find_successor(migration, &migration->tables[i]);
        }
        ok = read_relation(migration, &migration->tables[i], err);
    }
    for (size_t i = 0; ok && i < present->count; i++) {
        ok = add_if_created(migration, &present->items[i], err);
    }
    return ok;
}

/* A table whose new name is still in use goes by way of a spare one. */
static void order_renames(struct migration *migration)
{
    struct effects later = {0};
    for (size_t i = 0; i < migration->table_count; i++) {
        const struct migrated_table *table = &migration->tables[i];
        if (table->fate == TABLE_LOST || !migration_is_renamed(table)) {
            continue;
        }
        const struct migrated_table *holder = migration_find_before(migration, table->name);
        const char *name = table->name;
        if (holder != NULL && holder->fate != TABLE_DROPPED) {
            name = arena_format(&migration->arena, "%zu (being renamed)", i);
            effects_add(&later, (struct schema_effect){EFFECT_TABLE_RENAMED, name,
                                                       .new_name = table->name});
        }
        effects_add(
            &migration->renames,
            (struct schema_effect){EFFECT_TABLE_RENAMED, table->tracked.name, .new_name = name});
    }
    for (size_t i = 0; i < later.count; i++) {
        effects_add(&migration->renames, later.items[i]);
    }
    free(later.items);
}

bool migration_read(struct sqlite_source *sqlite, lsn_t sound_lsn, struct migration *migration,
                    struct error *err)
{
    *migration = (struct migration){.sqlite = sqlite};
    if (!drift_find_sound_lsn(sqlite, sound_lsn, &migration->since, err) ||
        !baseline_read(sqlite, &migration->before, err) ||
        !baseline_read_present(sqlite, &migration->after, err) ||
        !portable_read(sqlite->db, &migration->portable, err) || !find_tables(migration, err)) {
        return false;
    }
    order_renames(migration);
    return migration_weigh_doubts(migration, err) && migration_rehearse(migration, err);
}

void migration_free(struct migration *migration)
{
    for (size_t i = 0; i < migration->table_count; i++) {
        free(migration->tables[i].columns.items);
    }
    free(migration->renames.items);
    facts_free(&migration->traces);
    sql_rows_free(migration->tracked_rows);
    schema_objects_free(&migration->before);
    schema_objects_free(&migration->after);
    portable_free(&migration->portable);
    arena_free(&migration->arena);
}
