#include "sources/sqlite/barrier.h"

#include "base/mem.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/compared_cut.h"
#include "sources/sqlite/digests.h"
#include "sources/sqlite/migration.h"
#include "sources/sqlite/triggers.h"

#include <stdlib.h>

struct making {
    struct sqlite_source *sqlite;
    struct migration migration;
    struct barrier barrier;
    bool has_new_triggers;
};

static bool note_rows(struct making *making, int64_t known_shape, int64_t shape,
                      enum barrier_rows rows, struct error *err)
{
    struct barrier_table *table = &making->barrier.tables[making->barrier.table_count++];
    *table = (struct barrier_table){.shape = shape, .rows = rows};
    return sqlite_source_query_int(making->sqlite, "SELECT lineage FROM @shapes WHERE shape = $1",
                                   SQL_ARGS(sql_int(known_shape)), &table->lineage, err);
}

/* Logs all its rows, or with an `old_shape` those that have entries in it. */
static bool log_rows(struct making *making, const struct migrated_table *table, int64_t old_shape,
                     struct error *err)
{
    const struct trigger_plan plan = {making->sqlite->prefix, table->tracked.stem,
                                      table->tracked.shape, .relation = &table->relation};
    struct buf script = {0};
    if (table->relation.is_virtual) {
        digests_write_empty(plan.prefix, plan.stem, &script);
    } else {
        triggers_write_reading(&plan, old_shape, changelog_seq(making->migration.since), &script);
    }
    bool ok = sql_script(making->sqlite->db, buf_text(&script), err);
    buf_free(&script);
    return ok || error_wrap(err, "copying table %s", table->name);
}

static bool let_go(struct making *making, const struct migrated_table *table, struct error *err)
{
    struct sqlite_source *sqlite = making->sqlite;
    if (table->fate == TABLE_LOST) {
        return tracked_record_loss(sqlite, &table->tracked, "it can no longer be logged", err) &&
               sqlite_source_drop_objects(sqlite, table->tracked.stem, err);
    }
    return note_rows(making, table->tracked.shape, 0, BARRIER_NEW, err) &&
           tracked_remove(sqlite, &table->tracked, err);
}

static bool follow(struct making *making, struct migrated_table *table, struct error *err)
{
    struct sqlite_source *sqlite = making->sqlite;
    struct arena *arena = &making->migration.arena;
    struct tracked *tracked = &table->tracked;
    int64_t old_shape = tracked->shape;
    bool is_new = table->fate == TABLE_CREATED;
    bool is_copied = table->is_copied || table->fate != TABLE_KEPT;
    if (table->is_stale || table->fate != TABLE_KEPT) {
        making->has_new_triggers = true;
        /* A table of this name may have been lost long ago. */
        if (!sqlite_source_exec(sqlite,
                                "DELETE FROM @tables WHERE name = $1 AND definition IS NULL",
                                SQL_ARGS(sql_text(table->name)), err) ||
            (is_new && !tracked_add(sqlite, table->name, arena, tracked, err)) ||
            !tracked_write(sqlite, tracked, &table->relation, arena, err)) {
            return false;
        }
    }
    enum barrier_rows rows = is_new ? BARRIER_NEW : is_copied ? BARRIER_REPLACED : BARRIER_REREAD;
    return !(is_copied || table->is_reread) ||
           (note_rows(making, tracked->shape, tracked->shape, rows, err) &&
            log_rows(making, table, is_copied ? 0 : old_shape, err));
}

/* Rows are read again only for entries above `since`, so no transaction may straddle that. */
static bool place_mark(struct making *making, struct error *err)
{
    struct sqlite_source *sqlite = making->sqlite;
    lsn_t since = making->migration.since;
    bool ok = (since == LSN_NONE || changelog_record_cut(sqlite, since, err)) &&
              sqlite_source_exec(sqlite, "INSERT INTO @log DEFAULT VALUES", NULL, err);
    making->barrier.mark = sqlite3_last_insert_rowid(sqlite_handle(sqlite->db));
    return ok;
}

static bool carry_out(struct making *making, struct migration_record *record, struct error *err)
{
    struct migration *migration = &making->migration;
    struct barrier *barrier = &making->barrier;
    barrier->tables =
        arena_alloc(&migration->arena, migration->table_count + 1, sizeof *barrier->tables);
    barrier->change = (struct schema_change){
        .statement = buf_text(&record->statement),
        .effects = record->effects.items,
        .effect_count = record->effects.count,
        .facts = record->facts.items,
        .fact_count = record->facts.count,
    };
    bool is_barrier = record->effects.count > 0;
    bool ok = !is_barrier || place_mark(making, err);
    for (size_t i = 0; ok && i < migration->table_count; i++) {
        struct migrated_table *table = &migration->tables[i];
        ok = table->fate == TABLE_DROPPED || table->fate == TABLE_LOST ? let_go(making, table, err)
                                                                       : follow(making, table, err);
    }
    lsn_t cut = LSN_NONE;
    return ok &&
           (!(is_barrier || making->has_new_triggers) ||
            compared_cut_under_lock(making->sqlite, &cut, err)) &&
           (!is_barrier || barrier_store(making->sqlite, cut, barrier, err)) &&
           baseline_store(making->sqlite, making->has_new_triggers, err);
}

bool barrier_make(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err)
{
    struct making making = {.sqlite = sqlite};
    struct migration_record record = {0};
    bool ok = migration_read(sqlite, sound_lsn, &making.migration, err) &&
              migration_write_record(&making.migration, &record, err) &&
              carry_out(&making, &record, err);
    free(record.effects.items);
    facts_free(&record.facts);
    buf_free(&record.statement);
    migration_free(&making.migration);
    return ok || error_wrap(err, "following a change to the schema of %s", sql_name(sqlite->db));
}
