#include "db/sqlite/fence.h"

const char sqlite_fence_drops_query[] =
    "SELECT format('DROP TRIGGER \"%w\";', name) FROM sqlite_schema"
    " WHERE type = 'trigger' AND name GLOB 'lockstep_fence_*'";

const char sqlite_fence_creates_query[] =
    "SELECT format('CREATE TRIGGER IF NOT EXISTS \"lockstep_fence_%s_%w\" BEFORE %s ON \"%w\""
    "  BEGIN SELECT RAISE(ABORT, ''this database is fenced: a Lockstep switchover has moved its"
    " writes elsewhere''); END;', column1, name, column1, name)"
    " FROM pragma_table_list, (VALUES ('insert'), ('update'), ('delete'))"
    " WHERE schema = 'main' AND type = 'table'"
    " AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'lockstep_*'";

bool sqlite_fence_lift(struct sql *db, bool *was_raised, struct error *err)
{
    struct sql_rows *rows = sql_query(db, sqlite_fence_drops_query, NULL, err);
    *was_raised = sql_rows_count(rows) > 0;
    return sql_run_rows(db, rows, err);
}

bool sqlite_fence_raise(struct sql *db, struct error *err)
{
    return sql_run_rows(db, sql_query(db, sqlite_fence_creates_query, NULL, err), err);
}
