/* A cut is recorded after the comparison, and so perhaps behind the log's end. No stream can have
 * passed it as long as no other cut has been recorded meanwhile; if one has, it starts again. */
#include "sources/sqlite/compared_cut.h"

#include "base/mem.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/digests.h"
#include "sources/sqlite/tracking.h"

#include <stdlib.h>

#define MAX_ATTEMPTS 100

/* What a transaction sees of the file. */
struct moment {
    lsn_t end;
    lsn_t last_cut;
    int64_t schema;
};

static bool read_moment(struct sqlite_source *sqlite, struct sql *db, struct moment *moment,
                        struct error *err)
{
    char *text =
        mem_format("SELECT " LOG_LSN_SQL ", (SELECT max(lsn) FROM %scuts), " SCHEMA_STAMP_SQL
                   " FROM %slog ORDER BY seq DESC LIMIT 1",
                   sqlite->prefix, sqlite->prefix);
    struct sql_rows *rows = sql_query(db, text, NULL, err);
    free(text);
    if (rows == NULL) {
        return false;
    }
    *moment = (struct moment){0};
    if (sql_rows_next(rows)) {
        *moment =
            (struct moment){sql_rows_int(rows, 0), sql_rows_int(rows, 1), sql_rows_int(rows, 2)};
    }
    sql_rows_free(rows);
    return true;
}

static bool agree(const struct moment *a, const struct moment *b)
{
    return a->last_cut == b->last_cut && a->schema == b->schema;
}

/* Sets *valid unless the schema or the cuts have changed since the schema was checked. */
static bool compare(struct sqlite_source *sqlite, struct sql *view, struct moment *seen,
                    struct digests_findings *findings, bool *valid, struct error *err)
{
    struct sql *reader = view != NULL ? view : sqlite->db;
    struct moment own;
    if (!sql_begin(sqlite->db, SQL_READ, err)) {
        return false;
    }
    bool ok = (view == NULL || sql_begin(view, SQL_READ, err)) &&
              read_moment(sqlite, sqlite->db, &own, err) && read_moment(sqlite, reader, seen, err);
    *valid = ok && agree(&own, seen) && seen->schema == sqlite->checked_schema;
    ok = ok && (!*valid || digests_compare(sqlite, reader, true, findings, err));
    return sql_finish(sqlite->db, ok, err);
}

/* The entry of no table sees to it that the cut is a new one, which rival comparisons notice. */
static bool log_at_end(struct sqlite_source *sqlite, bool with_new_tables, lsn_t *cut,
                       struct error *err)
{
    return sqlite_source_exec(sqlite, "INSERT INTO @log DEFAULT VALUES", NULL, err) &&
           changelog_end(sqlite, cut, err) &&
           digests_log(sqlite, with_new_tables, changelog_seq(*cut), err) &&
           changelog_cut_at_end(sqlite, cut, err);
}

/* In a write transaction. Leaves *cut alone if the comparison has come too late. */
static bool record(struct sqlite_source *sqlite, const struct moment *seen, bool has_findings,
                   lsn_t *cut, struct error *err)
{
    struct moment now;
    if (!read_moment(sqlite, sqlite->db, &now, err)) {
        return false;
    }
    if (!agree(seen, &now)) {
        return true;
    }
    if (has_findings && now.end == seen->end) {
        return log_at_end(sqlite, true, cut, err);
    }
    if (seen->end == seen->last_cut) {
        return true;
    }
    *cut = seen->end;
    return digests_log(sqlite, true, changelog_seq(*cut), err) &&
           changelog_record_cut(sqlite, *cut, err);
}

static bool attempt(struct sqlite_source *sqlite, struct sql *view, lsn_t sound_lsn, lsn_t *cut,
                    struct error *err)
{
    struct moment seen;
    struct digests_findings findings;
    bool valid = false;
    if (view != NULL) {
        sql_rollback(view);
    }
    if (!tracking_refresh(sqlite, sound_lsn, err) ||
        !compare(sqlite, view, &seen, &findings, &valid, err)) {
        return false;
    }
    if (!valid) {
        return true;
    }
    bool has_findings = findings.changed_rows + findings.new_tables > 0;
    if (!has_findings && seen.end == seen.last_cut) {
        *cut = seen.end;
        return true;
    }
    /* The view is a transaction that would never end to let us write. */
    sqlite_yield_to_others(sqlite->db, view != NULL ? 0 : sqlite->patience_ms);
    bool begun = sql_begin(sqlite->db, SQL_WRITE_LAZY, err);
    sqlite_yield_to_others(sqlite->db, sqlite->patience_ms);
    return begun && sql_finish(sqlite->db, record(sqlite, &seen, has_findings, cut, err), err);
}

bool compared_cut_make(struct sqlite_source *sqlite, struct sql *view, lsn_t sound_lsn, lsn_t *cut,
                       struct error *err)
{
    *cut = LSN_NONE;
    for (int i = 0; i < MAX_ATTEMPTS && *cut == LSN_NONE; i++) {
        if (!attempt(sqlite, view, sound_lsn, cut, err)) {
            return false;
        }
    }
    return *cut != LSN_NONE ||
           error_set(err, ERROR_HELD, "%s kept changing while its virtual tables were compared",
                     sql_name(sqlite->db));
}

bool compared_cut_if_needed(struct sqlite_source *sqlite, lsn_t *cut, struct error *err)
{
    bool kept = false;
    *cut = LSN_NONE;
    return digests_are_kept(sqlite, &kept, err) &&
           (!kept ||
            (compared_cut_make(sqlite, NULL, LSN_NONE, cut, err) && sqlite_sync(sqlite->db, err)));
}

/* A new table can wait: nothing of it counts until it has been copied. */
bool compared_cut_under_lock(struct sqlite_source *sqlite, lsn_t *cut, struct error *err)
{
    struct digests_findings findings;
    return digests_compare(sqlite, sqlite->db, false, &findings, err) &&
           (findings.changed_rows > 0 ? log_at_end(sqlite, false, cut, err)
                                      : changelog_cut_at_end(sqlite, cut, err));
}
