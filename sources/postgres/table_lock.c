/* A session looks for a deadlock once, when it has waited for deadlock_timeout, and is itself the
 * victim of any that it finds. We can be part of one only while we wait. So we wait for at most
 * half that time, and not at all while a session is about to look. */
#include "sources/postgres/table_lock.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/stop.h"
#include "base/text.h"

#include <stdlib.h>

#define SQLSTATE_NOT_AVAILABLE "55P03"
#define SQLSTATE_CANCELED "57014"

enum {
    RETRY_PAUSE_MS = 250
};

/* How long we may wait; no row if not at all. Version 13 does not say when a wait began. */
static const char allowance_query[] =
    "SELECT least(setting::int / 2 + 1, 500) FROM pg_settings WHERE name = 'deadlock_timeout'"
    " AND NOT EXISTS (SELECT FROM pg_locks l JOIN pg_stat_activity a USING (pid)"
    "  WHERE NOT granted AND datname = current_database()"
    "  AND 1000 * extract(epoch FROM clock_timestamp() - coalesce("
    "   (to_jsonb(l) ->> 'waitstart')::timestamptz, a.query_start))"
    "  BETWEEN 0.4 * setting::int AND 1.25 * setting::int)";

static bool refuse(const char *tables, struct error *err)
{
    error_record(err, ERROR_HELD, "a transaction at the source is using %.300s", tables);
    return error_hint(err, "try again when it has ended");
}

static bool wait_briefly(struct sql *db, const char *tables, const char *mode, struct error *err)
{
    int64_t wait_ms = 0;
    if (!sql_script(db, "ROLLBACK TO table_lock; SELECT pg_stat_clear_snapshot()", err) ||
        !sql_query_int(db, allowance_query, NULL, &wait_ms, err)) {
        return false;
    }
    if (wait_ms == 0) {
        return refuse(tables, err);
    }
    char *script = mem_format("SET LOCAL statement_timeout = %d; LOCK TABLE %s IN %s MODE;"
                              "SET LOCAL statement_timeout = 0; RELEASE table_lock",
                              (int)wait_ms, tables, mode);
    bool ok = sql_script(db, script, err);
    free(script);
    return ok ||
           ((err->kind == ERROR_HELD || text_equal(postgres_sqlstate(db), SQLSTATE_CANCELED)) &&
            refuse(tables, err));
}

bool table_lock(struct pg_source *source, const char *tables, const char *mode, struct error *err)
{
    char *script = mem_format(
        "SAVEPOINT table_lock; LOCK TABLE %s IN %s MODE NOWAIT; RELEASE table_lock", tables, mode);
    bool ok = sql_script(source->db, script, err);
    free(script);
    return ok || (text_equal(postgres_sqlstate(source->db), SQLSTATE_NOT_AVAILABLE) &&
                  wait_briefly(source->db, tables, mode, err));
}

bool table_lock_may_retry(const struct pg_source *source, int64_t began_us, const struct error *err)
{
    return err->kind == ERROR_HELD &&
           clock_ms_until(began_us + source->timeout_ms * US_PER_MS) > RETRY_PAUSE_MS &&
           stop_wait(-1, RETRY_PAUSE_MS);
}
