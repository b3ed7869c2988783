#include "sources/sqlite/tracking.h"

#include "base/clock.h"
#include "base/text.h"
#include "sources/sqlite/barrier.h"
#include "sources/sqlite/baseline.h"
#include "sources/sqlite/compared_cut.h"
#include "sources/sqlite/drift.h"
#include "sources/sqlite/triggers.h"

#define QUIET_US (700 * US_PER_MS)
#define LONGEST_WAIT_US (5 * US_PER_SECOND)

static bool backfill(struct sqlite_source *sqlite, const struct tracked *tracked, int64_t old_shape,
                     const struct drift *drift, struct error *err)
{
    const struct trigger_plan plan = {sqlite->prefix, tracked->stem, tracked->shape,
                                      .relation = &drift->relation};
    struct buf script = {0};
    triggers_write_backfill(&plan, old_shape, drift->known_columns, &script);
    bool ok = sql_script(sqlite->db, buf_text(&script), err);
    buf_free(&script);
    return ok;
}

/* A table that is new to us has no shape, and nothing to lose. */
static bool rewrite(struct sqlite_source *sqlite, struct tracked *tracked,
                    const struct drift *drift, struct arena *arena, struct error *err)
{
    int64_t old_shape = tracked->shape;
    if (drift->loss != NULL && old_shape != 0 &&
        !tracked_record_loss(sqlite, tracked, drift->loss, err)) {
        return false;
    }
    if (!drift->exists) {
        return sqlite_source_drop_objects(sqlite, tracked->stem, err);
    }
    tracked->shape = drift->loss == NULL ? old_shape : 0;
    return tracked_write(sqlite, tracked, &drift->relation, arena, err) &&
           (!drift->needs_backfill || drift->loss != NULL ||
            backfill(sqlite, tracked, old_shape, drift, err));
}

/* Sets *stale if any table's triggers do not fit, and rewrites them if `repair`. */
static bool review(struct sqlite_source *sqlite, lsn_t sound_lsn, bool repair, bool *stale,
                   struct error *err)
{
    struct sql_rows *rows = sqlite_source_query(sqlite, TRACKED_SELECT, NULL, err);
    struct arena arena = {0};
    bool ok = rows != NULL && drift_find_sound_lsn(sqlite, sound_lsn, &sound_lsn, err);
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

static bool read_stamp(struct sqlite_source *sqlite, int64_t *stamp, struct error *err)
{
    return sql_query_int(sqlite->db, "SELECT " SCHEMA_STAMP_SQL, NULL, stamp, err);
}

bool tracking_is_checked(struct sqlite_source *sqlite, bool *checked, struct error *err)
{
    int64_t stamp = 0;
    bool ok = read_stamp(sqlite, &stamp, err);
    *checked = stamp == sqlite->checked_schema;
    return ok;
}

/* Sets *has_baseline, and *stale if there is work for tracking_repair. */
static bool inspect(struct sqlite_source *sqlite, lsn_t sound_lsn, bool *has_baseline, bool *stale,
                    struct error *err)
{
    bool is_current = false;
    if (!sqlite_source_require_installed(sqlite, err) ||
        !sqlite_source_has(sqlite, "baseline", has_baseline, err)) {
        return false;
    }
    if (!*has_baseline) {
        return review(sqlite, sound_lsn, false, stale, err);
    }
    bool ok = baseline_is_current(sqlite, &is_current, err);
    *stale = !is_current;
    return ok;
}

/* The cut keeps a row's entries in the old shape apart from its later ones. */
static bool repair_plainly(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err)
{
    bool stale = false;
    lsn_t cut = LSN_NONE;
    return review(sqlite, sound_lsn, true, &stale, err) &&
           (!stale || compared_cut_under_lock(sqlite, &cut, err));
}

bool tracking_repair(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err)
{
    bool checked = false;
    bool has_baseline = false;
    bool stale = false;
    return tracking_is_checked(sqlite, &checked, err) &&
           (checked || inspect(sqlite, sound_lsn, &has_baseline, &stale, err)) &&
           (!stale || (has_baseline ? barrier_make : repair_plainly)(sqlite, sound_lsn, err));
}

/* A migration tool runs one transaction after another, and may rebuild a table in each. Waiting
 * for the last saves copying it each time. */
static bool is_migrating(struct sqlite_source *sqlite, int64_t stamp)
{
    int64_t now_us = clock_monotonic_us();
    if (sqlite->unchecked_since_us == 0) {
        sqlite->unchecked_since_us = now_us;
    }
    if (stamp != sqlite->unchecked_schema) {
        sqlite->unchecked_schema = stamp;
        sqlite->quiet_since_us = now_us;
    }
    return now_us - sqlite->quiet_since_us < QUIET_US &&
           now_us - sqlite->unchecked_since_us < LONGEST_WAIT_US;
}

static bool refresh(struct sqlite_source *sqlite, lsn_t sound_lsn, bool may_wait, struct error *err)
{
    if (!sqlite_source_check_in_place(sqlite, err) || !sql_begin(sqlite->db, SQL_READ, err)) {
        return false;
    }
    int64_t stamp = 0;
    bool has_baseline = false;
    bool stale = false;
    bool ok =
        read_stamp(sqlite, &stamp, err) &&
        (stamp == sqlite->checked_schema || inspect(sqlite, sound_lsn, &has_baseline, &stale, err));
    ok = sql_finish(sqlite->db, ok, err);
    if (ok && stale && has_baseline && may_wait && is_migrating(sqlite, stamp)) {
        return true;
    }
    if (ok && stale) {
        if (!sql_begin(sqlite->db, SQL_WRITE, err)) {
            return may_wait && err->kind == ERROR_HELD;
        }
        ok = sql_finish(sqlite->db,
                        tracking_repair(sqlite, sound_lsn, err) && read_stamp(sqlite, &stamp, err),
                        err);
    }
    if (ok) {
        sqlite->checked_schema = stamp;
        sqlite->unchecked_since_us = 0;
    }
    return ok;
}

bool tracking_refresh(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err)
{
    return refresh(sqlite, sound_lsn, false, err);
}

bool tracking_refresh_when_quiet(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err)
{
    return refresh(sqlite, sound_lsn, true, err);
}

bool tracking_count_losses(struct sqlite_source *sqlite, int64_t *count, struct error *err)
{
    return sqlite_source_query_int(sqlite, "SELECT losses FROM @state", NULL, count, err);
}

/* The fingerprint is the table's `history`, which is drawn anew at each loss. Barriers explain why
 * a name has gone or means another table. */
static bool audit_table(struct sqlite_source *sqlite, bool has_baseline,
                        struct source_finding *finding, struct arena *arena, struct error *err)
{
    struct sql_rows *rows =
        sqlite_source_query(sqlite,
                            "SELECT ifnull(max(history), 'untracked'),"
                            " ifnull(max(loss), 'for a time it was not logged'),"
                            " count(loss)"
                            " FROM @tables WHERE name = $1",
                            SQL_ARGS(sql_text(finding->table)), err);
    if (rows == NULL) {
        return false;
    }
    sql_rows_next(rows);
    finding->current = arena_strdup(arena, sql_rows_text(rows, 0));
    finding->is_changed = finding->earlier != NULL &&
                          (!has_baseline || sql_rows_int(rows, 2) > 0) &&
                          !text_equal(finding->earlier, finding->current);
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
    bool has_baseline = false;
    bool ok = sqlite_source_has(sqlite, "baseline", &has_baseline, err) &&
              (has_baseline ? sqlite_source_check_in_place(sqlite, err)
                            : tracking_refresh(sqlite, LSN_NONE, err));
    for (size_t i = 0; ok && i < audit->count; i++) {
        ok = audit_table(sqlite, has_baseline, &audit->findings[i], &audit->arena, err);
    }
    return ok;
}

struct sql_rows *tracking_list(struct source *source, struct error *err)
{
    return sqlite_source_query(sqlite_source_of(source), "SELECT name FROM @tables", NULL, err);
}
