/* Makes the file. */
#include "targets/sqlite/connection.h"

#include <unistd.h>

bool sqlite_target_create(const struct url *url, const struct target_options *options,
                          struct error *err)
{
    if (access(url->location, F_OK) == 0) {
        return true;
    }
    struct sql *db = sqlite_open(url->location, SQLITE_MODE_CREATE, options->lock_timeout_ms, err);
    if (db == NULL) {
        return false;
    }
    sql_close(db);
    return true;
}

bool sqlite_target_has_table(struct target *target, const char *table, bool *exists,
                             struct error *err)
{
    return sql_query_bool(target->db,
                          "SELECT count(*) FROM sqlite_schema"
                          " WHERE type IN ('table', 'view') AND name = $1 COLLATE NOCASE",
                          SQL_ARGS(sql_text(table)), exists, err);
}
