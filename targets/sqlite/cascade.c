/* Lets the target be the source of another group. That group's triggers are switched off for our
 * connection with the application's, but TEMP triggers still run, so it gets copies of them. */
#include "targets/sqlite/connection.h"

static const char drops_query[] = "SELECT printf('DROP TRIGGER IF EXISTS temp.\"%w\"', name)"
                                  " FROM sqlite_temp_schema WHERE type = 'trigger'";

static const char copies_query[] =
    "SELECT 'CREATE TEMP ' || substr(sql, length('CREATE ') + 1) FROM main.sqlite_schema"
    " WHERE type = 'trigger' AND name GLOB 'lockstep_*_t[0-9]*_*'"
    " AND name NOT GLOB 'lockstep_fence_*'";

static bool run_listed(struct target *target, const char *query, struct error *err)
{
    return sql_run_rows(target->db, sql_query(target->db, query, NULL, err), err) ||
           error_wrap(err, "following the group that has this file as its source");
}

bool sqlite_target_drop_log_triggers(struct target *target, struct error *err)
{
    return run_listed(target, drops_query, err);
}

bool sqlite_target_copy_log_triggers(struct target *target, struct error *err)
{
    return sqlite_target_drop_log_triggers(target, err) && run_listed(target, copies_query, err);
}
