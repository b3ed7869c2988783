/* Chooses the tables that are logged, and whether schema changes are. */
#include "base/log.h"
#include "sources/sqlite/barrier.h"
#include "sources/sqlite/baseline.h"
#include "sources/sqlite/compared_cut.h"
#include "sources/sqlite/description.h"
#include "sources/sqlite/tracked.h"
#include "sources/sqlite/tracking.h"

/* The caller cannot know yet of a table that a barrier is on its way to announce. */
static bool choose_tables(struct sqlite_source *sqlite, const struct definitions *tables,
                          bool has_baseline, int64_t schema_version, struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(sqlite, TRACKED_SELECT, NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        struct tracked tracked = tracked_at(rows);
        bool stays = definitions_find(tables, tracked.name) != NULL;
        ok = (stays || !has_baseline || barrier_has_named(sqlite, tracked.name, &stays, err)) &&
             (stays || tracked_remove(sqlite, &tracked, err));
    }
    sql_rows_free(rows);
    for (size_t i = 0; ok && i < tables->count; i++) {
        ok = sqlite_source_exec(
            sqlite,
            "INSERT INTO @tables (name, history) SELECT $1, $2"
            " WHERE NOT EXISTS (SELECT 1 FROM @tables WHERE name = $1)",
            SQL_ARGS(sql_text(tables->items[i].table.name), sql_int(schema_version)), err);
    }
    return ok;
}

/* Writes the triggers of the tables that `query` lists and that can be logged. */
static bool write_triggers(struct sqlite_source *sqlite, const char *query, bool *wrote,
                           struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(sqlite, query, NULL, err);
    struct arena arena = {0};
    bool ok = rows != NULL;
    *wrote = sql_rows_count(rows) > 0;
    while (ok && sql_rows_next(rows)) {
        struct tracked tracked = tracked_at(rows);
        struct relation relation;
        tracked.shape = tracked.definition != NULL ? tracked.shape : 0;
        ok = relation_read(sqlite, tracked.name, &arena, &relation, err)
                 ? tracked_write(sqlite, &tracked, &relation, &arena, err)
                 : err->kind == ERROR_INPUT;
        arena_reset(&arena);
    }
    arena_free(&arena);
    sql_rows_free(rows);
    lsn_t cut = LSN_NONE;
    return ok && (!*wrote || compared_cut_under_lock(sqlite, &cut, err));
}

/* In a write transaction. What has changed unseen until now is judged as under ddl=off. */
static bool follow_policy(struct sqlite_source *sqlite, struct error *err)
{
    bool is_wanted = sqlite->ddl != DDL_OFF;
    bool has_baseline = false;
    bool wrote = false;
    if (!sqlite_source_has(sqlite, "baseline", &has_baseline, err)) {
        return false;
    }
    if (has_baseline == is_wanted) {
        return true;
    }
    sqlite->checked_schema = -1;
    return (is_wanted || baseline_drop(sqlite, err)) && tracking_repair(sqlite, LSN_NONE, err) &&
           (!is_wanted || baseline_create(sqlite, err)) &&
           write_triggers(sqlite, TRACKED_SELECT " WHERE definition NOT GLOB 'CREATE VIRTUAL *'",
                          &wrote, err) &&
           (!is_wanted || baseline_store(sqlite, true, err));
}

bool sqlite_source_read_ddl(struct source *source, struct source_ddl *ddl, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    bool ok = sqlite_source_has(sqlite, "baseline", &ddl->is_on, err);
    ddl->is_due = ddl->is_on != (sqlite->ddl != DDL_OFF);
    return ok;
}

/* Raises *width to the most values that an entry of theirs has. */
static bool check_tables(struct sqlite_source *sqlite, const struct definitions *tables,
                         size_t *width, struct error *err)
{
    struct arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < tables->count; i++) {
        struct relation relation;
        ok = relation_read(sqlite, tables->items[i].table.name, &arena, &relation, err);
        if (ok && relation.identity.term_count + relation.stored_count > *width) {
            *width = relation.identity.term_count + relation.stored_count;
        }
        arena_reset(&arena);
    }
    arena_free(&arena);
    return ok;
}

/* Without WAL a reader, and so a snapshot or a stream, would block the application's writes. */
static bool prepare_file(struct sqlite_source *sqlite, struct error *err)
{
    const char *path = sql_name(sqlite->db);
    int64_t was_wal = 0;
    if (!sql_query_int(sqlite->db, "SELECT journal_mode = 'wal' FROM pragma_journal_mode", NULL,
                       &was_wal, err) ||
        !sqlite_use_wal(sqlite->db, err)) {
        return false;
    }
    if (was_wal == 0) {
        log_info("switched %s to write-ahead logging (WAL), so that reading it blocks no writer",
                 path);
    }
    return true;
}

/* With a baseline, the application's changes are dealt with before ours can be taken for them. */
static bool retrack(struct sqlite_source *sqlite, const struct definitions *tables,
                    int64_t schema_version, struct error *err)
{
    bool has_baseline = sqlite->ddl != DDL_OFF;
    bool wrote = false;
    if ((has_baseline && !tracking_repair(sqlite, LSN_NONE, err)) ||
        !description_note_target(sqlite, err) ||
        !choose_tables(sqlite, tables, has_baseline, schema_version, err)) {
        return false;
    }
    return has_baseline
               ? write_triggers(sqlite, TRACKED_SELECT " WHERE definition IS NULL", &wrote, err) &&
                     baseline_store(sqlite, wrote, err)
               : tracking_repair(sqlite, LSN_NONE, err);
}

bool sqlite_source_track(struct source *source, const struct definitions *tables, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    size_t width = 0;
    if (!sqlite_source_check_in_place(sqlite, err) || !check_tables(sqlite, tables, &width, err) ||
        !prepare_file(sqlite, err) || !sql_begin(sqlite->db, SQL_WRITE, err)) {
        return false;
    }
    sqlite->checked_schema = -1;
    int64_t schema_version = 0; /* As the application has left it. */
    bool ok = sql_query_int(sqlite->db, "PRAGMA schema_version", NULL, &schema_version, err) &&
              sqlite_source_install(sqlite, width, err) && follow_policy(sqlite, err) &&
              retrack(sqlite, tables, schema_version, err);
    return sql_finish(sqlite->db, ok, err);
}
