#include "db/postgres/activity.h"

#include "base/mem.h"
#include "base/text.h"

#include <stdio.h>
#include <strings.h>

enum {
    AT_TYPE,
    AT_EVENT,
    AT_BLOCKERS,
    AT_STANDBYS,
    AT_LOG_END,
    AT_STANDBY_PROGRESS,
    AT_STATE_CHANGE,
};

/* Any role may see who blocks it. A prepared transaction is given as process 0. */
#define BLOCKERS                                                                                   \
    "(SELECT string_agg(CASE WHEN id = 0 THEN (SELECT 'prepared transaction ' || coalesce("        \
    "    min(quote_literal(gid)) FILTER (WHERE transaction IN"                                     \
    "     (SELECT transactionid FROM pg_locks WHERE pid = a.pid AND NOT granted)),"                \
    "    string_agg(quote_literal(gid), ' or ') FILTER (WHERE database = a.datname))"              \
    "   FROM pg_prepared_xacts)"                                                                   \
    "  ELSE format('the transaction of process %%s (user %%s, application %%L)%%s', id,"           \
    "   b.usename, b.application_name,"                                                            \
    "   CASE b.wait_event WHEN 'SyncRep' THEN ', which waits for a synchronous standby' END)"      \
    "  END, ' and ')"                                                                              \
    " FROM (SELECT DISTINCT unnest(pg_blocking_pids(a.pid))) blockers(id)"                         \
    " LEFT JOIN pg_stat_activity b ON b.pid = id WHERE a.wait_event_type = 'Lock')"

/* A standby that has passed our commit is not the one that it waits for. */
#define STANDBY_PROGRESS                                                                           \
    "(SELECT sum(least(flush_lsn, seen) - '0/0') + sum(least(replay_lsn, seen) - '0/0')"           \
    " FROM pg_stat_replication, CAST(nullif('%s', '') AS pg_lsn) seen"                             \
    " WHERE sync_state IN ('sync', 'quorum'))"

char *activity_query(const char *condition, const struct activity *before)
{
    return mem_format("SET LOCAL search_path = pg_catalog;"
                      "SELECT wait_event_type, wait_event, " BLOCKERS ","
                      " current_setting('synchronous_standby_names'),"
                      " CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_flush_lsn() "
                      "END, " STANDBY_PROGRESS ", state_change FROM pg_stat_activity a WHERE %s",
                      before->log_end, condition);
}

static void set(struct activity *activity, enum activity_kind kind, const char *text,
                const char *detail, const char *progress)
{
    activity->kind = kind;
    snprintf(activity->text, sizeof activity->text, "%s%s", text, detail);
    snprintf(activity->progress, sizeof activity->progress, "%s", progress);
}

void activity_read(const struct probe *probe, struct activity *activity)
{
    const PGresult *rows = probe_rows(probe);
    /* Such as a frozen server whose backlog is full, or a proxy that has given it up. */
    if (rows == NULL && !probe_has_heard(probe)) {
        set(activity, ACTIVITY_SILENT, "a server that takes no new connection either", "", "");
        return;
    }
    if (rows == NULL) {
        set(activity, ACTIVITY_BLOCKED,
            "an answer; the server refuses a second connection to ask why", "", "");
        return;
    }
    if (PQntuples(rows) == 0) {
        set(activity, ACTIVITY_SILENT, "an answer from a session that the server has lost", "", "");
        return;
    }
    const char *event = PQgetvalue(rows, 0, AT_EVENT);
    const char *log_end = PQgetvalue(rows, 0, AT_LOG_END);
    if (activity->log_end[0] == '\0') {
        snprintf(activity->log_end, sizeof activity->log_end, "%s", log_end);
    }
    if (text_equal(event, "ClientRead") || text_equal(event, "ClientWrite")) {
        set(activity, ACTIVITY_SILENT, "an answer that the server is not working on", "",
            PQgetvalue(rows, 0, AT_STATE_CHANGE));
    } else if (text_equal(event, "SyncRep")) {
        set(activity, ACTIVITY_STANDBY,
            "a synchronous standby to confirm a commit; synchronous_standby_names is ",
            PQgetvalue(rows, 0, AT_STANDBYS), PQgetvalue(rows, 0, AT_STANDBY_PROGRESS));
    } else if (!PQgetisnull(rows, 0, AT_BLOCKERS)) {
        set(activity, ACTIVITY_BLOCKED, "the end of ", PQgetvalue(rows, 0, AT_BLOCKERS), "");
    } else if (text_equal(PQgetvalue(rows, 0, AT_TYPE), "Lock")) {
        set(activity, ACTIVITY_SILENT, "a session that has been given its lock and does not go on",
            "", "");
    } else if (strcasecmp(event, "WALSync") == 0 || strcasecmp(event, "WALWrite") == 0) {
        set(activity, ACTIVITY_DISK, "the server to write its WAL to disk", "", log_end);
    } else {
        set(activity, ACTIVITY_WORKING, "a statement that the server is still working on", "", "");
    }
}
