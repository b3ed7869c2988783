#include "sources/sqlite/tracking.h"

#include "base/log.h"
#include "base/text.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/compared_cut.h"
#include "sources/sqlite/description.h"
#include "sources/sqlite/digests.h"
#include "sources/sqlite/drift.h"
#include "sources/sqlite/shape.h"
#include "sources/sqlite/triggers.h"

#include <stdlib.h>

#define SELECT_TRACKED                                                                             \
    "SELECT id, name, 't' || id || '_', shape, definition, indexes, triggers FROM @tables"

static struct tracked tracked_at(const struct sql_rows *rows)
{
    return (struct tracked){
        .id = sql_rows_int(rows, 0),
        .name = sql_rows_text(rows, 1),
        .stem = sql_rows_text(rows, 2),
        .shape = sql_rows_int(rows, 3),
        .definition = sql_rows_text(rows, 4),
        .indexes = sql_rows_text(rows, 5),
        .triggers = sql_rows_text(rows, 6),
    };
}

static bool write_triggers(struct sqlite_source *sqlite, const struct tracked *tracked,
                           const struct drift *drift, struct arena *arena, struct error *err)
{
    const struct relation *relation = &drift->relation;
    struct trigger_plan plan = {sqlite->prefix, tracked->stem, 0, relation};
    if (!shape_store(sqlite, relation, drift->loss == NULL ? tracked->shape : 0, &plan.shape,
                     err)) {
        return false;
    }
    struct buf script = {0};
    if (relation->is_virtual) {
        digests_write_tables(sqlite->prefix, tracked->stem, &script);
    } else {
        triggers_write(&plan, &script);
    }
    if (drift->needs_backfill && drift->loss == NULL) {
        triggers_write_backfill(&plan, tracked->shape, drift->known_columns, &script);
    }
    const char *triggers = NULL;
    bool ok =
        sql_script(sqlite->db, buf_text(&script), err) &&
        drift_describe_triggers(sqlite, tracked->stem, arena, &triggers, err) &&
        sqlite_source_exec(
            sqlite,
            "UPDATE @tables SET shape = $2, definition = $3, indexes = $4,"
            " triggers = $5 WHERE id = $1",
            SQL_ARGS(sql_int(tracked->id), sql_int(plan.shape), sql_text(relation->definition),
                     sql_text(drift_describe_indexes(relation, arena)), sql_text(triggers)),
            err);
    buf_free(&script);
    return ok || error_wrap(err, "cannot put triggers on table %s", relation->name);
}

static bool record_loss(struct sqlite_source *sqlite, const struct tracked *tracked,
                        const char *loss, struct error *err)
{
    return sqlite_source_exec(
               sqlite,
               "UPDATE @tables SET history = hex(randomblob(8)), loss = $2, definition = NULL"
               " WHERE id = $1",
               SQL_ARGS(sql_int(tracked->id), sql_text(loss)), err) &&
           sqlite_source_exec(sqlite, "UPDATE @state SET losses = losses + 1", NULL, err);
}

/* A table that is new to us has no shape, and nothing to lose. */
static bool rewrite(struct sqlite_source *sqlite, const struct tracked *tracked,
                    const struct drift *drift, struct arena *arena, struct error *err)
{
    if (drift->loss != NULL && tracked->shape != 0 &&
        !record_loss(sqlite, tracked, drift->loss, err)) {
        return false;
    }
    return sqlite_source_drop_objects(sqlite, tracked->stem, err) &&
           (!drift->exists || write_triggers(sqlite, tracked, drift, arena, err));
}

/* Sets *stale if any table's triggers do not fit, and rewrites them if `repair`. */
static bool review(struct sqlite_source *sqlite, lsn_t sound_lsn, bool repair, bool *stale,
                   struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(sqlite, SELECT_TRACKED, NULL, err);
    struct arena arena = {0};
    bool ok = rows != NULL;
    *stale = false;
    while (ok && (repair || !*stale) && sql_rows_next(rows)) {
        struct tracked tracked = tracked_at(rows);
        struct drift drift;
        ok = drift_judge(sqlite, &tracked, sound_lsn, &arena, &drift, err);
        if (ok && drift.stale) {
            *stale = true;
            ok = !repair || rewrite(sqlite, &tracked, &drift, &arena, err);
        }
        arena_reset(&arena);
    }
    arena_free(&arena);
    sql_rows_free(rows);
    return ok;
}

static bool read_schema_version(struct sqlite_source *sqlite, int64_t *version, struct error *err)
{
    return sql_query_int(sqlite->db, "PRAGMA schema_version", NULL, version, err);
}

bool tracking_is_checked(struct sqlite_source *sqlite, bool *checked, struct error *err)
{
    int64_t version = 0;
    bool ok = read_schema_version(sqlite, &version, err);
    *checked = version == sqlite->checked_schema;
    return ok;
}

/* The cut keeps a row's entries in the old shape apart from its later ones. */
bool tracking_repair(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err)
{
    bool checked = false;
    bool stale = false;
    lsn_t cut = LSN_NONE;
    return tracking_is_checked(sqlite, &checked, err) &&
           (checked || (sqlite_source_require_installed(sqlite, err) &&
                        review(sqlite, sound_lsn, true, &stale, err) &&
                        (!stale || compared_cut_under_lock(sqlite, &cut, err))));
}

bool tracking_refresh(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err)
{
    if (!sqlite_source_check_in_place(sqlite, err) || !sql_begin(sqlite->db, SQL_READ, err)) {
        return false;
    }
    int64_t version = 0;
    bool stale = false;
    bool ok =
        read_schema_version(sqlite, &version, err) &&
        (version == sqlite->checked_schema || (sqlite_source_require_installed(sqlite, err) &&
                                               review(sqlite, sound_lsn, false, &stale, err)));
    ok = sql_finish(sqlite->db, ok, err);
    if (ok && stale) {
        ok = sql_begin(sqlite->db, SQL_WRITE, err) &&
             sql_finish(sqlite->db,
                        tracking_repair(sqlite, sound_lsn, err) &&
                            read_schema_version(sqlite, &version, err),
                        err);
    }
    if (ok) {
        sqlite->checked_schema = version;
    }
    return ok;
}

bool tracking_count_losses(struct sqlite_source *sqlite, int64_t *count, struct error *err)
{
    return sqlite_source_query_int(sqlite, "SELECT losses FROM @state", NULL, count, err);
}

static bool choose_tables(struct sqlite_source *sqlite, const struct definitions *tables,
                          struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(sqlite, SELECT_TRACKED, NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        struct tracked tracked = tracked_at(rows);
        ok = definitions_find(tables, tracked.name) != NULL ||
             (sqlite_source_drop_objects(sqlite, tracked.stem, err) &&
              sqlite_source_exec(sqlite, "DELETE FROM @tables WHERE id = $1",
                                 SQL_ARGS(sql_int(tracked.id)), err));
    }
    sql_rows_free(rows);
    for (size_t i = 0; ok && i < tables->count; i++) {
        ok = sqlite_source_exec(sqlite,
                                "INSERT INTO @tables (name) SELECT $1"
                                " WHERE NOT EXISTS (SELECT 1 FROM @tables WHERE name = $1)",
                                SQL_ARGS(sql_text(tables->items[i].table.name)), err);
    }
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

bool tracking_track(struct source *source, const struct definitions *tables, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    size_t width = 0;
    if (!sqlite_source_check_in_place(sqlite, err) || !check_tables(sqlite, tables, &width, err) ||
        !prepare_file(sqlite, err) || !sql_begin(sqlite->db, SQL_WRITE, err)) {
        return false;
    }
    sqlite->checked_schema = -1;
    bool ok = sqlite_source_install(sqlite, width, err) && description_note_target(sqlite, err) &&
              choose_tables(sqlite, tables, err) && tracking_repair(sqlite, LSN_NONE, err);
    return sql_finish(sqlite->db, ok, err);
}

/* The fingerprint is the table's `history`, which is drawn anew at each loss. */
static bool audit_table(struct sqlite_source *sqlite, struct source_finding *finding,
                        struct arena *arena, struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(sqlite,
                                                "SELECT ifnull(max(history), 'untracked'),"
                                                " ifnull(max(loss), 'for a time it was not logged')"
                                                " FROM @tables WHERE name = $1",
                                                SQL_ARGS(sql_text(finding->table)), err);
    if (rows == NULL) {
        return false;
    }
    sql_rows_next(rows);
    finding->current = arena_strdup(arena, sql_rows_text(rows, 0));
    finding->is_changed =
        finding->earlier != NULL && !text_equal(finding->earlier, finding->current);
    if (finding->is_changed) {
        finding->reason =
            arena_format(arena, "table %s: %s", finding->table, sql_rows_text(rows, 1));
    }
    sql_rows_free(rows);
    return true;
}

bool tracking_audit(struct source *source, struct source_audit *audit, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    bool ok = tracking_refresh(sqlite, LSN_NONE, err);
    for (size_t i = 0; ok && i < audit->count; i++) {
        ok = audit_table(sqlite, &audit->findings[i], &audit->arena, err);
    }
    return ok;
}

struct sql_rows *tracking_list(struct source *source, struct error *err)
{
    return sqlite_source_query(sqlite_source_of(source), "SELECT name FROM @tables", NULL, err);
}
