#include "sources/sqlite/changelog.h"

#include "base/mem.h"
#include "sources/sqlite/compared_cut.h"
#include "sources/sqlite/tracking.h"

#include <stdlib.h>

/* Keeps the application's wait for the write lock to some milliseconds. */
#define PRUNE_ENTRIES 20000
#define SAMPLED_VALUES 200

bool changelog_end(struct sqlite_source *sqlite, lsn_t *lsn, struct error *err)
{
    return sqlite_source_query_int(
        sqlite, "SELECT " LOG_LSN_SQL " FROM @log ORDER BY seq DESC LIMIT 1", NULL, lsn, err);
}

bool changelog_time(struct sqlite_source *sqlite, lsn_t lsn, int64_t *time_us, struct error *err)
{
    return sqlite_source_query_int(
        sqlite,
        "SELECT CAST(round((day - 2440587.5) * 86400000) AS INTEGER) * 1000"
        " FROM @log WHERE seq = $1 AND " LOG_LSN_SQL " = $2",
        SQL_ARGS(sql_int(changelog_seq(lsn)), sql_int(lsn)), time_us, err);
}

bool changelog_next_cut(struct sqlite_source *sqlite, lsn_t after, lsn_t *cut, struct error *err)
{
    return sqlite_source_query_int(sqlite, "SELECT min(lsn) FROM @cuts WHERE lsn > $1",
                                   SQL_ARGS(sql_int(after)), cut, err);
}

/* REPLACE, so that the commit always writes, and so syncs all that came before it. */
bool changelog_record_cut(struct sqlite_source *sqlite, lsn_t lsn, struct error *err)
{
    return sqlite_source_exec(sqlite, "REPLACE INTO @cuts VALUES ($1)", SQL_ARGS(sql_int(lsn)),
                              err);
}

bool changelog_cut_at_end(struct sqlite_source *sqlite, lsn_t *lsn, struct error *err)
{
    return changelog_end(sqlite, lsn, err) && changelog_record_cut(sqlite, *lsn, err);
}

static bool read_width(struct sqlite_source *sqlite, int64_t *width, struct error *err)
{
    return sqlite_source_query_int(sqlite, "SELECT count(*) - $1 FROM pragma_table_info('@log')",
                                   SQL_ARGS(sql_int(LOG_FIXED_COLUMNS)), width, err);
}

bool changelog_widen(struct sqlite_source *sqlite, size_t count, struct error *err)
{
    int64_t width = 0;
    bool ok = read_width(sqlite, &width, err);
    for (; ok && width < (int64_t)count; width++) {
        char *text = mem_format("ALTER TABLE %slog ADD COLUMN v%" PRId64, sqlite->prefix, width);
        ok = sql_script(sqlite->db, text, err);
        free(text);
    }
    return ok;
}

/* The entry at the lowest slot stays: it proves that slot's LSN, and carries the sequence on. */
static bool prune(struct sqlite_source *sqlite, bool *more, struct error *err)
{
    lsn_t lowest = LSN_NONE;
    bool has_barriers = false;
    if (!sqlite_source_query_int(sqlite, "SELECT min(lsn) FROM @slots", NULL, &lowest, err) ||
        !sqlite_source_has(sqlite, "barriers", &has_barriers, err) ||
        (has_barriers && !sqlite_source_exec(sqlite, "DELETE FROM @barriers WHERE lsn <= $1",
                                             SQL_ARGS(sql_int(lowest)), err)) ||
        !sqlite_source_exec(sqlite, "DELETE FROM @cuts WHERE lsn < $1", SQL_ARGS(sql_int(lowest)),
                            err) ||
        !sqlite_source_exec(
            sqlite, "DELETE FROM @log WHERE seq < min($1, (SELECT min(seq) FROM @log) + $2)",
            SQL_ARGS(sql_int(changelog_seq(lowest)), sql_int(PRUNE_ENTRIES)), err)) {
        return false;
    }
    *more = sql_changed(sqlite->db) == PRUNE_ENTRIES;
    return true;
}

bool changelog_confirm(struct sqlite_source *sqlite, const char *slot, lsn_t lsn, bool *more,
                       struct error *err)
{
    return sqlite_source_exec(sqlite, "UPDATE @slots SET lsn = $2 WHERE name = $1 AND lsn < $2",
                              SQL_ARGS(sql_text(slot), sql_int(lsn)), err) &&
           prune(sqlite, more, err);
}

bool changelog_current_lsn(struct source *source, lsn_t *lsn, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    bool has_baseline = false;
    return sqlite_source_check_in_place(sqlite, err) &&
           sqlite_source_require_installed(sqlite, err) &&
           sqlite_source_has(sqlite, "baseline", &has_baseline, err) &&
           (!has_baseline || tracking_refresh(sqlite, LSN_NONE, err)) &&
           compared_cut_if_needed(sqlite, lsn, err) && changelog_end(sqlite, lsn, err);
}

/* With an entry of no table. */
bool changelog_advance(struct source *source, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    return sql_begin(sqlite->db, SQL_WRITE, err) &&
           sql_finish(sqlite->db,
                      sqlite_source_exec(sqlite, "INSERT INTO @log DEFAULT VALUES", NULL, err),
                      err);
}

/* From the newest entries: measuring them all would read the whole log. */
static bool estimate_held(struct sqlite_source *sqlite, struct source_slot *slot, struct error *err)
{
    int64_t width = 0;
    if (!read_width(sqlite, &width, err)) {
        return false;
    }
    struct buf text = {0};
    buf_add_format(&text, "SELECT CAST(avg(24 + %" PRId64, width);
    for (int64_t i = 0; i < width && i < SAMPLED_VALUES; i++) {
        buf_add_format(&text, " + ifnull(length(v%" PRId64 "), 0)", i);
    }
    buf_add_text(&text, ") * (max(seq) - $1) AS INTEGER)"
                        " FROM (SELECT * FROM @log WHERE seq > $1 ORDER BY seq DESC LIMIT 64)");
    bool ok = sqlite_source_query_int(sqlite, buf_text(&text),
                                      SQL_ARGS(sql_int(changelog_seq(slot->confirmed_lsn))),
                                      &slot->held_bytes, err);
    buf_free(&text);
    return ok;
}

bool changelog_read_slot(struct source *source, const char *name, struct source_slot *slot,
                         struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    bool installed = false;
    *slot = (struct source_slot){0};
    if (!sqlite_source_check_in_place(sqlite, err) ||
        !sqlite_source_is_installed(sqlite, &installed, err) ||
        (installed &&
         !sqlite_source_query_int(sqlite, "SELECT lsn FROM @slots WHERE name = $1",
                                  SQL_ARGS(sql_text(name)), &slot->confirmed_lsn, err))) {
        return false;
    }
    slot->exists = slot->confirmed_lsn != LSN_NONE;
    return !slot->exists || estimate_held(sqlite, slot, err);
}

/* *lsn comes as a cut that was just made for virtual tables, if there are any. The last cut then
 * serves: it cannot have been pruned. */
static bool find_start(struct sqlite_source *sqlite, const char *from, lsn_t *lsn,
                       struct error *err)
{
    if (from == NULL) {
        return *lsn == LSN_NONE
                   ? tracking_repair(sqlite, LSN_NONE, err) &&
                         changelog_cut_at_end(sqlite, lsn, err)
                   : sqlite_source_query_int(sqlite, "SELECT max(lsn) FROM @cuts", NULL, lsn, err);
    }
    if (!sqlite_source_query_int(sqlite, "SELECT lsn FROM @slots WHERE name = $1",
                                 SQL_ARGS(sql_text(from)), lsn, err)) {
        return false;
    }
    return *lsn != LSN_NONE ||
           error_set(err, ERROR_INCONSISTENT, "%s has no slot %s", sql_name(sqlite->db), from);
}

bool changelog_create_slot(struct source *source, const char *name, const char *from,
                           struct source_slot *slot, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    lsn_t lsn = LSN_NONE;
    if (!sqlite_source_require_installed(sqlite, err) ||
        !compared_cut_if_needed(sqlite, &lsn, err) || !sql_begin(sqlite->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok = find_start(sqlite, from, &lsn, err) &&
              sqlite_source_exec(sqlite, "REPLACE INTO @slots VALUES ($1, $2)",
                                 SQL_ARGS(sql_text(name), sql_int(lsn)), err);
    return sql_finish(sqlite->db, ok, err) && changelog_read_slot(source, name, slot, err);
}

bool changelog_drop_slot(struct source *source, const char *name, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    struct source_slot slot;
    if (!changelog_read_slot(source, name, &slot, err)) {
        return false;
    }
    if (!slot.exists) {
        return true;
    }
    if (!sql_begin(sqlite->db, SQL_WRITE, err)) {
        return false;
    }
    bool more = false;
    bool ok = sqlite_source_exec(sqlite, "DELETE FROM @slots WHERE name = $1",
                                 SQL_ARGS(sql_text(name)), err) &&
              prune(sqlite, &more, err);
    return sql_finish(sqlite->db, ok, err);
}
