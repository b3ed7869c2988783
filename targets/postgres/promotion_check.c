/* Whether a PostgreSQL target would let a failover finish. */
#include "targets/postgres/connection.h"
#include "targets/postgres/view_refresh.h"

#include <string.h>

#define MAY_NOT_MOVE                                                                               \
    " format('role %I may not move sequence %s', current_user, seqrelid::regclass),"               \
    " format('at the target, run: GRANT SELECT, UPDATE ON SEQUENCE %s TO %I;',"                    \
    "  seqrelid::regclass, current_user),"
#define LACKS_RIGHTS                                                                               \
    " NOT (has_table_privilege(seqrelid, 'SELECT') AND has_table_privilege(seqrelid, 'UPDATE'))"

/* A problem, its fix, and the table that it concerns, if any: one that owns the sequence, or calls
 * it in a default. */
static const char obstacle_query[] =
    "SELECT 'the target is a standby, and takes no writes', 'name a primary as the target', NULL"
    " WHERE pg_is_in_recovery()"
    " UNION ALL SELECT" MAY_NOT_MOVE POSTGRES_TABLE_NAME " FROM pg_sequence, LATERAL ("
    "  SELECT refobjid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = seqrelid"
    "   AND refclassid = classid"
    "  UNION SELECT adrelid FROM pg_depend JOIN pg_attrdef d ON d.oid = objid"
    "   WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass"
    "   AND refobjid = seqrelid) fed (rel)"
    " JOIN pg_class c ON c.oid = rel JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE" LACKS_RIGHTS;

/* The same for what is done only if the source has it: with the kind and name of its sample. */
static const char sampled_query[] =
    "SELECT" MAY_NOT_MOVE " '" FACT_SEQUENCE "', seqrelid::regclass::text FROM pg_sequence"
    " WHERE" LACKS_RIGHTS
    "  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass"
    "   AND refclassid = classid AND objid = seqrelid"
    "   OR classid = 'pg_attrdef'::regclass AND refobjid = seqrelid)"
    " UNION ALL SELECT format('role %I may not refresh materialized view %s', current_user,"
    "   oid::regclass), format('give it an owner of which %I is a member', current_user),"
    "  '" FACT_POPULATED "', oid::regclass::text FROM pg_class"
    " WHERE relkind = 'm' AND NOT pg_has_role(relowner, 'USAGE')";

static bool check_sampled(struct sql *db, const struct facts *samples, struct error *err)
{
    struct sql_rows *rows = sql_query(db, sampled_query, NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        if (facts_find(samples, sql_rows_text(rows, 2), "", sql_rows_text(rows, 3)) != NULL) {
            error_record(err, ERROR_FAILED, "%s", sql_rows_text(rows, 0));
            ok = error_hint(err, "%s", sql_rows_text(rows, 1));
        }
    }
    sql_rows_free(rows);
    return ok;
}

static bool check_replica_role(struct sql *db, struct error *err)
{
    return sql_script(db, PG_BECOME_REPLICA("true"), err) ||
           (strcmp(postgres_sqlstate(db), NO_PRIVILEGE_SQLSTATE) == 0 &&
            error_hint(err, "lockstep check GROUP names the grant"));
}

bool pg_target_check_promotion(struct target *target, const struct routes *routes,
                               const struct facts *samples, struct error *err)
{
    struct sql_rows *rows = sql_query(target->db, obstacle_query, NULL, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        const char *table = sql_rows_text(rows, 2);
        if (table == NULL || routes_claim(routes, table)) {
            error_record(err, ERROR_FAILED, "%s", sql_rows_text(rows, 0));
            ok = error_hint(err, "%s", sql_rows_text(rows, 1));
        }
    }
    sql_rows_free(rows);
    return ok && check_sampled(target->db, samples, err) &&
           pg_view_refresh_check(target->db, samples, err) && check_replica_role(target->db, err);
}
