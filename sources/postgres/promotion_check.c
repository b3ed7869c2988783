/* The settings that following a promotion needs, as far as the primary shows them. */
#include "sources/postgres/promotion.h"

/* A physical walsender has no database. Every role sees these columns. */
#define SENDERS                                                                                    \
    "(SELECT a.pid, a.application_name FROM pg_stat_replication r JOIN pg_stat_activity a"         \
    " USING (pid) WHERE a.datid IS NULL AND a.application_name NOT IN"                             \
    " ('pg_basebackup', 'pg_receivewal')) senders"

#define NO_SYNCHRONOUS_STANDBY "current_setting('synchronous_standby_names') = ''"

static const char standbys_query[] =
    "SELECT (EXISTS (SELECT FROM " SENDERS ") OR NOT " NO_SYNCHRONOUS_STANDBY ")::int";

static const char version_query[] =
    "SELECT 'before PostgreSQL 17 no standby keeps the group''s slot, so capture stops at a"
    " promotion', format('upgrade the source, or after a promotion run: lockstep verify %s"
    " --repair', $1::text)";

/* A standby reports an xmin only with feedback on, and a catalog_xmin only if it has slots. */
static const char copying_query[] =
    "SELECT format('standby %L %s, so it does not keep the group''s slot', application_name, lack),"
    " fix FROM " SENDERS " LEFT JOIN pg_replication_slots s ON s.active_pid = pid, LATERAL (VALUES"
    " (slot_name IS NULL, 'uses no physical slot',"
    "  'make one with pg_create_physical_replication_slot, and name it in the standby''s"
    " primary_slot_name'),"
    " (s.xmin IS NULL, 'sends no feedback to a slot',"
    "  'at the standby, set hot_standby_feedback = on'),"
    " (catalog_xmin IS NULL AND (s.xmin IS NULL"
    "   OR EXISTS (SELECT FROM pg_replication_slots WHERE failover)), 'has copied no slot',"
    "  'at the standby, set sync_replication_slots = on and wal_level = logical, and add dbname to"
    " primary_conninfo')) v(found, lack, fix) WHERE found";

static const char ahead_query[] =
    "SELECT 'capture can get ahead of the standbys, and then stops at a promotion',"
    " 'list them in synchronous_standby_names, or their slots in synchronized_standby_slots'"
    " WHERE " NO_SYNCHRONOUS_STANDBY " AND current_setting('synchronized_standby_slots') = ''";

static const char sight_query[] =
    "SELECT format('role %I cannot see how far the synchronous standbys are, so %s', current_user,"
    "  CASE current_setting('synchronous_commit') WHEN 'local' THEN 'capture can get ahead of them'"
    "  ELSE 'capture commits a message each time that it must know' END),"
    " format('GRANT pg_read_all_stats TO %I;', current_user)"
    " WHERE NOT " NO_SYNCHRONOUS_STANDBY " AND NOT pg_has_role('pg_read_all_stats', 'USAGE')";

void promotion_check(const struct pg_source *source, struct checklist *list)
{
    static const char name[] = "standby promotion";
    struct sql *db = source->db;
    struct error err;
    int64_t has_standbys = 0;
    if (!sql_query_int(db, standbys_query, NULL, &has_standbys, &err)) {
        checklist_note(list, name, false, &err);
    }
    if (has_standbys == 0) {
        return;
    }
    if (promotion_has_failover_slots(source)) {
        checklist_ask(list, name, CHECKLIST_WARNING, db, copying_query, NULL);
        checklist_ask(list, name, CHECKLIST_WARNING, db, ahead_query, NULL);
    } else {
        checklist_ask(list, name, CHECKLIST_WARNING, db, version_query,
                      SQL_ARGS(sql_text(source->group)));
    }
    checklist_ask(list, name, CHECKLIST_WARNING, db, sight_query, NULL);
    checklist_conclude(list, name);
}
