#include "targets/uninstall.h"

#include "targets/backend.h"

/* A group that captures from this database keeps objects in the same schema, named like its slot.
 */
#define CAPTURES "'_[0-9a-f]{12}_[0-9a-f]{8}$'"

/* No CASCADE: what a user has built on these tables makes the removal fail instead. A schema that
 * our role could not make again was made for it, and stays. */
static const char *const drops_queries[] = {
    [SQL_SQLITE] = "VALUES ('DROP TABLE lockstep_progress; DROP TABLE lockstep_ranges;"
                   "DROP TABLE lockstep_copies; DROP TABLE lockstep_format;')",
    [SQL_POSTGRES] =
        "WITH objects(kind, name, sql) AS (SELECT 'FUNCTION', proname, oid::regprocedure::text"
        "  FROM pg_proc WHERE pronamespace = 'lockstep'::regnamespace"
        " UNION ALL SELECT 'TABLE', relname, oid::regclass::text FROM pg_class"
        "  WHERE relnamespace = 'lockstep'::regnamespace AND relkind = 'r'"
        "  AND starts_with(relname, 'lockstep_'))"
        " SELECT concat(string_agg(format('DROP %s %s;', kind, sql), '' ORDER BY kind)"
        "  FILTER (WHERE name !~ " CAPTURES "),"
        " CASE WHEN has_database_privilege(current_database(), 'CREATE')"
        "  AND bool_and(name !~ " CAPTURES ") THEN 'DROP SCHEMA lockstep' END) FROM objects",
};

static bool drop_if_unused(struct sql *db, struct error *err)
{
    int64_t uses = 0;
    if ((sql_dialect(db) == SQL_POSTGRES &&
         !sql_script(db, "LOCK lockstep_progress, lockstep_copies", err)) ||
        !sql_query_int(db,
                       "SELECT (SELECT count(*) FROM lockstep_progress)"
                       " + (SELECT count(*) FROM lockstep_copies)"
                       " + (SELECT count(*) FROM lockstep_format WHERE store <> 'target')",
                       NULL, &uses, err)) {
        return false;
    }
    if (uses > 0) {
        return true;
    }
    struct sql_rows *rows = sql_query(db, drops_queries[sql_dialect(db)], NULL, err);
    return sql_run_rows(db, rows, err);
}

bool target_uninstall(struct target *target, struct error *err)
{
    return sql_begin(target->db, SQL_WRITE, err) &&
           sql_finish(target->db, drop_if_unused(target->db, err), err);
}
