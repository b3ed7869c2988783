#include "sources/postgres/standby_wait.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/stop.h"

enum {
    LONGEST_PAUSE_MS = 100,
    WARN_AFTER_MS = 5000,
};

/* With `ANY n` or `FIRST n`, a commit waits for n of the standbys that the server counts. */
static const char standbys_query[] =
    "SELECT (current_setting('synchronous_commit') = 'local')::int,"
    " pg_has_role('pg_read_all_stats', 'USAGE')::int,"
    " (SELECT (flush_lsn - '0/0')::int8 FROM pg_stat_replication"
    "  WHERE sync_state IN ('sync', 'quorum') AND flush_lsn IS NOT NULL ORDER BY 1 DESC LIMIT 1"
    "  OFFSET coalesce(substring(lower(names) FROM '^\\s*(?:any|first)?\\s*(\\d+)\\s*\\(')::int, 1)"
    "   - 1)"
    " FROM current_setting('synchronous_standby_names') names WHERE names ~ '\\S'";

/* For a role that cannot see the standbys: the commit returns once they have all before it. */
static const char commit_query[] =
    "SELECT (pg_logical_emit_message(true, 'lockstep', '') - '0/0')::int8"
    " FROM set_config('synchronous_commit', 'on', true)";

struct standbys {
    bool are_visible;
    lsn_t flushed_lsn; /* LSN_NONE if too few are to be seen. */
};

static bool look(struct standby_wait *wait, struct standbys *standbys, struct error *err)
{
    struct sql_rows *rows = sql_query(wait->source->db, standbys_query, NULL, err);
    *standbys = (struct standbys){.flushed_lsn = LSN_MAX};
    if (sql_rows_next(rows) && (sql_rows_int(rows, 0) == 0 || sql_rows_int(rows, 2) != LSN_NONE)) {
        *standbys = (struct standbys){sql_rows_int(rows, 1) != 0, sql_rows_int(rows, 2)};
    }
    if (!sql_rows_end(rows)) {
        return false;
    }
    wait->flushed_lsn = wait->flushed_lsn == LSN_MAX
                            ? standbys->flushed_lsn
                            : lsn_max(wait->flushed_lsn, standbys->flushed_lsn);
    return true;
}

bool standby_wait_refresh(struct standby_wait *wait, struct error *err)
{
    struct standbys standbys;
    return look(wait, &standbys, err);
}

static bool ask(struct standby_wait *wait, struct error *err)
{
    struct sql *db = wait->source->db;
    struct standbys standbys;
    if (!look(wait, &standbys, err)) {
        return false;
    }
    if (standbys.flushed_lsn != LSN_NONE) {
        return true;
    }
    if (!standbys.are_visible) {
        return sql_query_int(db, commit_query, NULL, &wait->flushed_lsn, err);
    }
    error_record(err, ERROR_UNAVAILABLE,
                 "%s has fewer standbys than synchronous_standby_names asks for, and Lockstep "
                 "takes nothing that they lack",
                 sql_name(db));
    return error_hint(err, "start the standby, or take it out of synchronous_standby_names");
}

static bool pause_for(const struct standby_wait *wait, int pause_ms, struct error *err)
{
    if (wait->consumer != NULL) {
        return wait->consumer->idle(wait->consumer->context, -1, pause_ms, err);
    }
    return stop_wait(-1, pause_ms) ||
           error_set(err, ERROR_FAILED, "interrupted while waiting for the source's standbys");
}

bool standby_wait_for(struct standby_wait *wait, lsn_t lsn, struct error *err)
{
    int64_t waited_ms = 0;
    for (int pause_ms = 0; wait->flushed_lsn < lsn; waited_ms += pause_ms) {
        if (!ask(wait, err)) {
            return false;
        }
        pause_ms = (int)backoff_next(pause_ms, 1, LONGEST_PAUSE_MS);
        if (waited_ms < WARN_AFTER_MS && waited_ms + pause_ms >= WARN_AFTER_MS) {
            log_warning("group %s waits for the source's synchronous standbys to flush LSN %s",
                        wait->source->group, lsn_text(lsn).text);
        }
        if (wait->flushed_lsn < lsn && !pause_for(wait, pause_ms, err)) {
            return false;
        }
    }
    return true;
}
