/* The database's default_transaction_read_only. A session takes it at login, so those that are
 * connected are ended, both when it is set and when it is reset. */
#include "base/deadline.h"
#include "base/log.h"
#include "base/mem.h"
#include "db/postgres.h"
#include "sources/postgres/connection.h"

#include <stdlib.h>

/* The server keeps the spelling, which tells our fence from a setting of the user's. */
#define OUR_ON "YeS"

#define THIS_DATABASE "(SELECT oid FROM pg_database WHERE datname = current_database())"

/* Autovacuum has no user. */
#define OTHER_SESSIONS                                                                             \
    "FROM pg_stat_activity a JOIN pg_roles r ON r.oid = a.usesysid"                                \
    " WHERE datname = current_database() AND pid <> pg_backend_pid()"                              \
    " AND application_name NOT LIKE 'lockstep %'"                                                  \
    " AND pid NOT IN (SELECT pid FROM pg_stat_replication)"

/* One that is logging in has read its settings before pg_stat_activity shows it. */
#define LOGINS                                                                                     \
    "FROM pg_locks WHERE classid = 'pg_database'::regclass AND objid = " THIS_DATABASE             \
    " AND mode = 'RowExclusiveLock'"

enum {
    AT_DATABASE,
    AT_IS_OURS,
    AT_IS_READ_ONLY,
    AT_MAY_ALTER,
    AT_OWNER_TO_US,
};

static const char state_query[] =
    "SELECT quote_ident(datname), EXISTS (SELECT FROM pg_db_role_setting WHERE setdatabase = d.oid"
    "  AND setrole = 0 AND 'default_transaction_read_only=" OUR_ON "' = ANY (setconfig)),"
    " (SELECT setting = 'on' AND source IN ('database', 'configuration file') FROM pg_settings"
    "  WHERE name = 'default_transaction_read_only'), pg_has_role(datdba, 'USAGE'),"
    " format('%I TO %I', pg_get_userbyid(datdba), current_user)"
    " FROM pg_database d WHERE datname = current_database()";

static bool check_sessions(struct sql *db, struct error *err)
{
    struct sql_rows *rows = sql_query(
        db,
        "SELECT format('process %s of user %s', pid, usename), r.rolsuper,"
        " quote_ident(current_user) " OTHER_SESSIONS " AND current_setting('is_superuser') = 'off'"
        " AND (r.rolsuper OR NOT (pg_has_role(r.oid, 'USAGE')"
        "  OR pg_has_role('pg_signal_backend', 'USAGE'))) LIMIT 1",
        NULL, err);
    bool ok = rows != NULL;
    if (ok && sql_rows_next(rows)) {
        error_record(err, ERROR_INPUT, "Lockstep's role may not end %s", sql_rows_text(rows, 0));
        ok = sql_rows_int(rows, 1) != 0
                 ? error_hint(err, "it is a superuser's: close that session yourself")
                 : error_hint(err, "close that session, or run: GRANT pg_signal_backend TO %s;",
                              sql_rows_text(rows, 2));
    }
    sql_rows_free(rows);
    return ok;
}

/* `listing` gives an array of processes; `remaining` counts those of $1 that are still there. */
static bool await_gone(struct sql *db, const char *listing, const char *remaining, int timeout_ms,
                       struct error *err)
{
    struct deadline deadline = deadline_in(timeout_ms + INT64_C(1000));
    struct sql_rows *rows = sql_query(db, listing, NULL, err);
    bool ok = rows != NULL && sql_rows_next(rows);
    for (int64_t count = 1; ok && count > 0;) {
        const char *pids = sql_rows_text(rows, 0);
        ok = sql_query_int(db, remaining, SQL_ARGS(sql_text(pids)), &count, err);
        if (ok && count > 0 && !deadline_pause(&deadline)) {
            ok = error_set(err, ERROR_HELD, "some of the sessions %s have not ended", pids);
        }
    }
    sql_rows_free(rows);
    return ok;
}

static bool end_sessions(struct sql *db, int timeout_ms, struct error *err)
{
    return await_gone(db, "SELECT ARRAY(SELECT pid " LOGINS ")::text",
                      "SELECT count(*) " LOGINS " AND pid = ANY ($1::text::int[])", timeout_ms,
                      err) &&
           check_sessions(db, err) &&
           await_gone(db, "SELECT ARRAY(SELECT pid " OTHER_SESSIONS ")::text",
                      "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity"
                      " WHERE pid = ANY ($1::text::int[])",
                      timeout_ms, err);
}

static bool check_owner(const struct sql_rows *state, struct error *err)
{
    if (sql_rows_int(state, AT_MAY_ALTER) != 0) {
        return true;
    }
    error_record(err, ERROR_INPUT,
                 "only the owner of database %s may change whether it is read-only",
                 sql_rows_text(state, AT_DATABASE));
    return error_hint(err, "connect as that role, or run: GRANT %s;",
                      sql_rows_text(state, AT_OWNER_TO_US));
}

static bool alter(struct sql *db, const struct sql_rows *state, const char *how, struct error *err)
{
    char *script = mem_format("BEGIN READ WRITE; ALTER DATABASE %s %s; COMMIT",
                              sql_rows_text(state, AT_DATABASE), how);
    bool ok = check_owner(state, err) && sql_script(db, script, err);
    free(script);
    return ok;
}

static bool lift(struct sql *db, const struct sql_rows *state, int timeout_ms, struct error *err)
{
    if (sql_rows_int(state, AT_IS_OURS) == 0) {
        if (sql_rows_int(state, AT_IS_READ_ONLY) != 0) {
            log_warning("%s stays read-only: its default_transaction_read_only is not Lockstep's",
                        sql_name(db));
        }
        return true;
    }
    if (!alter(db, state, "RESET default_transaction_read_only", err)) {
        return false;
    }
    if (!end_sessions(db, timeout_ms, err)) {
        log_warning("sessions of %s stay read-only until they connect again: %s", sql_name(db),
                    err->message);
    }
    return true;
}

static bool act(struct sql *db, const struct sql_rows *state, enum write_fence_action action,
                int timeout_ms, struct error *err)
{
    bool is_read_only = sql_rows_int(state, AT_IS_READ_ONLY) != 0;
    if (action == WRITE_FENCE_CHECK) {
        return (is_read_only || check_owner(state, err)) && check_sessions(db, err);
    }
    if (action == WRITE_FENCE_LIFT) {
        return lift(db, state, timeout_ms, err);
    }
    return (is_read_only ||
            alter(db, state, "SET default_transaction_read_only = '" OUR_ON "'", err)) &&
           end_sessions(db, timeout_ms, err);
}

bool pg_source_fence(const struct url *url, enum write_fence_action action, int timeout_ms,
                     struct error *err)
{
    const struct postgres_options options = {
        .application = "lockstep fence",
        .lock_timeout_ms = timeout_ms,

    };
    struct sql *db = postgres_open(url, &options, err);
    struct sql_rows *state = db != NULL ? sql_query(db, state_query, NULL, err) : NULL;
    bool ok = state != NULL && sql_rows_next(state) && act(db, state, action, timeout_ms, err);
    sql_rows_free(state);
    sql_close(db);
    return ok;
}
