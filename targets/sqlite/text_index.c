#include "targets/sqlite/text_index.h"

#include "audit/virtual_table.h"
#include "base/log.h"
#include "db/sqlite.h"

/* One that we cannot open, for want of the application's tokenizer, was not made by a load. It is
 * its owner's to keep up, and must not stand in the way of a failover. */
static bool rebuild(struct sql *db, const char *table, struct error *err)
{
    char *probe = sqlite3_mprintf("SELECT 1 FROM \"%w\" LIMIT 0", table);
    char *text = sqlite3_mprintf("INSERT INTO \"%w\" (\"%w\") VALUES ('rebuild')", table, table);
    bool ok = sql_script(db, probe, err);
    if (ok) {
        ok = sql_script(db, text, err);
    } else if (err->kind == ERROR_FAILED) {
        log_warning("full-text table %s is out of date (%s); have the application run: %s", table,
                    err->message, text);
        ok = true;
    }
    sqlite3_free(text);
    sqlite3_free(probe);
    return ok || error_wrap(err, "rebuilding full-text table %s", table);
}

bool text_index_rebuild_all(struct sql *db, struct error *err)
{
    struct sql_rows *rows =
        sql_query(db, "SELECT name, sql FROM sqlite_schema WHERE type = 'table'", NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        ok = virtual_table_kind(sql_rows_text(rows, 1)) != VIRTUAL_TEXT_INDEX ||
             rebuild(db, sql_rows_text(rows, 0), err);
    }
    sql_rows_free(rows);
    return ok;
}
