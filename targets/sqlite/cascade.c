/* Lets the target be the source of another group. That group's triggers are switched off for our
 * connection with the application's, but TEMP triggers still run, so it gets copies of them. */
#include "targets/sqlite/connection.h"

static const char steps_query[] =
    "SELECT printf('DROP TRIGGER IF EXISTS temp.\"%w\"', name), 1 FROM sqlite_temp_schema"
    " WHERE type = 'trigger' UNION ALL"
    " SELECT 'CREATE TEMP ' || substr(sql, length('CREATE ') + 1), 2 FROM main.sqlite_schema"
    " WHERE type = 'trigger' AND name GLOB 'lockstep_*_t[0-9]*_*'"
    " AND name NOT GLOB 'lockstep_fence_*' ORDER BY 2";

bool sqlite_target_copy_log_triggers(struct target *target, struct error *err)
{
    struct sql_rows *rows = sql_query(target->db, steps_query, NULL, err);
    return sql_run_rows(target->db, rows, err) ||
           error_wrap(err, "following the group that has this file as its source");
}
