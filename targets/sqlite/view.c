/* A view is a read transaction. No other process can join one, so it is shared as a copy. */
#include "base/mem.h"
#include "db/sqlite.h"
#include "targets/sqlite/connection.h"
#include "targets/sqlite/text_index.h"

#include <stdlib.h>

bool sqlite_target_view_begin(struct target *target, const struct routes *routes, struct error *err)
{
    (void)routes;
    /* It is the first read that fixes the moment. */
    int64_t ignored = 0;
    return sql_begin(target->db, SQL_READ, err) &&
           sql_query_int(target->db, "SELECT count(*) FROM sqlite_schema", NULL, &ignored, err);
}

/* The backup reads through the transaction that is open, so later commits do not restart it. */
static bool copy_pages(struct sql *from, struct sql *to, struct error *err)
{
    sqlite3_backup *backup =
        sqlite3_backup_init(sqlite_handle(to), "main", sqlite_handle(from), "main");
    if (backup == NULL) {
        return sqlite_fail(to, err);
    }
    int stepped = sqlite3_backup_step(backup, -1);
    if (sqlite3_backup_finish(backup) != SQLITE_OK) {
        return sqlite_fail(to, err);
    }
    return stepped == SQLITE_DONE ||
           error_set(err, ERROR_FAILED, "%s: %s", sql_name(to), sqlite3_errstr(stepped));
}

char *sqlite_target_view_share(struct target *target, const char *folder, struct error *err)
{
    char *path = mem_format("%s/snapshot.db", folder);
    struct sql *copy = sqlite_open(path, SQLITE_MODE_CREATE, 0, err);
    /* The copy need not outlive a crash. It takes over the target's write-ahead logging, and gives
     * that up to be one file, which a reader can move or open read-only. */
    bool ok = copy != NULL && sql_script(copy, "PRAGMA synchronous = OFF", err) &&
              copy_pages(target->db, copy, err) &&
              sql_script(copy, "SELECT 1 FROM sqlite_schema; PRAGMA journal_mode = DELETE", err) &&
              text_index_rebuild_all(copy, err);
    sql_close(copy);
    /* A reader keeps the target's log from being checkpointed. */
    target_rollback(target);
    if (!ok) {
        free(path);
        return NULL;
    }
    return path;
}
