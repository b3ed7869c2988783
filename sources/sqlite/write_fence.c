#include "base/buf.h"
#include "db/sqlite/fence.h"
#include "sources/sqlite/file.h"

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
    bool ok = db != NULL && run_statements(db,
                                           action == WRITE_FENCE_RAISE ? sqlite_fence_creates_query
                                                                       : sqlite_fence_drops_query,
                                           err);
    sql_close(db);
    return ok;
}
