/* Runs what the target will run, on empty tables in memory. */
#include "sources/sqlite/migration.h"

#include "audit/tokens.h"
#include "audit/virtual_table.h"
#include "base/text.h"
#include "db/sqlite/effect.h"

static bool run(sqlite3 *db, const char *text)
{
    sqlite3_stmt *statement = NULL;
    bool ok = sqlite3_prepare_v2(db, text, -1, &statement, NULL) == SQLITE_OK &&
              sqlite3_step(statement) == SQLITE_DONE;
    sqlite3_finalize(statement);
    return ok;
}

static bool run_effect(sqlite3 *db, const struct schema_effect *effect)
{
    struct buf text = {0};
    sqlite_effect_write(&text, effect);
    bool ok = run(db, buf_text(&text));
    buf_free(&text);
    return ok;
}

/* Those that succeed stay, even for a rebuilt table: they rewrite other tables' foreign keys. */
static void alter_columns(sqlite3 *db, struct migrated_table *table)
{
    size_t done = 0;
    while (done < table->columns.count && run_effect(db, &table->columns.items[done])) {
        done++;
    }
    if (done < table->columns.count) {
        table->columns.count = done;
        table->fate = TABLE_REBUILT;
    }
}

/* A table that we cannot create, for want of the application's collation, stays as it was. */
static bool has_become(sqlite3 *db, const struct migrated_table *table)
{
    sqlite3_stmt *query = NULL;
    const char *text = table->tracked.definition;
    if (sqlite3_prepare_v2(db, "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?",
                           -1, &query, NULL) == SQLITE_OK &&
        sqlite3_bind_text(query, 1, table->name, -1, SQLITE_STATIC) == SQLITE_OK &&
        sqlite3_step(query) == SQLITE_ROW) {
        text = (const char *)sqlite3_column_text(query, 0);
    }
    struct buf rehearsed = {0};
    struct buf real = {0};
    tokens_add_plain(&rehearsed, text, NULL);
    tokens_add_plain(&real, table->relation.definition, NULL);
    bool is_same = text_equal(buf_text(&rehearsed), buf_text(&real));
    buf_free(&rehearsed);
    buf_free(&real);
    sqlite3_finalize(query);
    return is_same;
}

static void rehearse(sqlite3 *db, struct migration *migration)
{
    struct migrated_table *end = migration->tables + migration->table_count;
    for (struct migrated_table *table = migration->tables; table < end; table++) {
        if ((table->fate == TABLE_KEPT || table->fate == TABLE_REBUILT) &&
            virtual_table_kind(table->tracked.definition) == VIRTUAL_NONE) {
            (void)run(db, table->tracked.definition);
        }
    }
    for (size_t i = 0; i < migration->renames.count; i++) {
        (void)run_effect(db, &migration->renames.items[i]);
    }
    for (struct migrated_table *table = migration->tables; table < end; table++) {
        alter_columns(db, table);
    }
    for (struct migrated_table *table = migration->tables; table < end; table++) {
        if (table->fate == TABLE_KEPT && !has_become(db, table)) {
            table->fate = TABLE_REBUILT;
        }
    }
}

bool migration_rehearse(struct migration *migration, struct error *err)
{
    bool is_needed = migration->renames.count > 0;
    for (size_t i = 0; i < migration->table_count; i++) {
        const struct migrated_table *table = &migration->tables[i];
        is_needed = is_needed || (table->fate == TABLE_KEPT && table->is_stale);
    }
    if (!is_needed) {
        return true;
    }
    sqlite3 *db = NULL;
    bool ok = sqlite3_open(":memory:", &db) == SQLITE_OK ||
              error_set(err, ERROR_UNAVAILABLE, "cannot open a database in memory");
    if (ok) {
        sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DDL, 1, NULL);
        rehearse(db, migration);
    }
    sqlite3_close(db);
    return ok;
}
