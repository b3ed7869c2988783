/* Triggers that refuse every write. A target's connection runs no triggers. */
#include "base/buf.h"
#include "db/sqlite.h"
#include "sources/sqlite/file.h"

static const char drops_query[] = "SELECT format('DROP TRIGGER \"%w\";', name) FROM sqlite_schema"
                                  " WHERE type = 'trigger' AND name GLOB 'lockstep_fence_*'";

static const char creates_query[] =
    "SELECT format('CREATE TRIGGER IF NOT EXISTS \"lockstep_fence_%s_%w\" BEFORE %s ON \"%w\""
    "  BEGIN SELECT RAISE(ABORT, ''this database is fenced: a Lockstep switchover has moved its"
    " writes elsewhere''); END;', column1, name, column1, name)"
    " FROM pragma_table_list, (VALUES ('insert'), ('update'), ('delete'))"
    " WHERE schema = 'main' AND type = 'table'"
    " AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'lockstep_*'";

/* With no statement to run, it does not wait for the write lock. */
static bool run_statements(struct sql *db, const char *query, struct error *err)
{
    struct buf script = {0};
    struct sql_rows *rows = sql_query(db, query, NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        buf_add_text(&script, sql_rows_text(rows, 0));
    }
    sql_rows_free(rows);
    ok = ok && (script.size == 0 || (sql_begin(db, SQL_WRITE, err) &&
                                     sql_finish(db, sql_script(db, buf_text(&script), err), err)));
    buf_free(&script);
    return ok;
}

bool sqlite_source_fence(const struct url *url, enum write_fence_action action, int timeout_ms,
                         struct error *err)
{
    /* Capture writes to the same file, so there is no right to check. */
    if (action == WRITE_FENCE_CHECK) {
        return true;
    }
    struct sql *db = sqlite_open(url->location, SQLITE_MODE_WRITE, timeout_ms, err);
    bool ok = db != NULL &&
              run_statements(db, action == WRITE_FENCE_RAISE ? creates_query : drops_query, err);
    sql_close(db);
    return ok;
}
