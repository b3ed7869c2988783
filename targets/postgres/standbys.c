/* Every role sees a physical slot's position, but a walsender's only with pg_read_all_stats. A
 * physical walsender has no database, and a program that only stores the log replays nothing. */
#include "targets/postgres/standbys.h"

#include "targets/backend.h"

#define SENDERS "pg_stat_replication r JOIN pg_stat_activity a USING (pid) WHERE a.datid IS NULL"

static const char positions_query[] =
    "WITH standbys(active, lsn) AS ("
    " SELECT active, restart_lsn FROM pg_replication_slots WHERE slot_type = 'physical'"
    "  AND NOT temporary AND wal_status <> 'lost'"
    " UNION ALL SELECT true, flush_lsn FROM " SENDERS " AND replay_lsn IS NOT NULL)"
    " SELECT (pg_current_wal_flush_lsn() - '0/0')::int8,"
    "  coalesce((min(lsn - '0/0') FILTER (WHERE active))::int8, $1::int8),"
    "  coalesce((min(lsn - '0/0') FILTER (WHERE NOT active))::int8, $1::int8) FROM standbys";

static const char hidden_query[] =
    "SELECT format('role %I cannot see how far standby %L is, so the queues may delete what it"
    " lacks', current_user, a.application_name),"
    " format('GRANT pg_read_all_stats TO %I; or give the standby a physical slot', current_user)"
    " FROM " SENDERS " AND NOT pg_has_role('pg_read_all_stats', 'USAGE')"
    " AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE active_pid = pid)";

bool pg_target_read_standbys(struct target *target, struct target_standbys *standbys,
                             struct error *err)
{
    struct sql_rows *rows = sql_query(target->db, positions_query, SQL_ARGS(sql_int(LSN_MAX)), err);
    if (sql_rows_next(rows)) {
        *standbys = (struct target_standbys){sql_rows_int(rows, 0), sql_rows_int(rows, 1),
                                             sql_rows_int(rows, 2)};
    }
    return sql_rows_end(rows);
}

void pg_target_check_standbys(struct sql *db, struct checklist *list)
{
    checklist_ask(list, "standbys", CHECKLIST_WARNING, db, hidden_query, NULL);
}
