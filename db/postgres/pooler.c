/* Settings, prepared statements and advisory locks belong to a session, so a pooler in between must
 * give us one server process for as long as we are connected. */
#include "base/clock.h"
#include "db/postgres/connection.h"

#include <stdio.h>
#include <stdlib.h>

#define PID_QUERY "SELECT pg_catalog.pg_backend_pid()"

enum {
    FULL_POOL_MS = 1000,
};

static int pid_in(const PGresult *rows)
{
    return PQntuples(rows) == 1 ? (int)strtol(PQgetvalue(rows, 0, 0), NULL, 10) : 0;
}

static bool ask_pid(struct sql *db, int *pid, struct error *err)
{
    PGresult *rows = postgres_exec(db, PID_QUERY);
    bool ok = PQresultStatus(rows) == PGRES_TUPLES_OK || postgres_fail(db, rows, err);
    *pid = pid_in(rows);
    PQclear(rows);
    return ok;
}

/* A pooler that takes our idle process back either hands it to the next client, or hands us another
 * next time. A second client that has to wait shows that ours is not free. */
static bool check_session_mode(struct postgres_connection *conn, struct error *err)
{
    struct probe *other = probe_start(conn->handle, PID_QUERY);
    int64_t deadline_us = clock_monotonic_us() + FULL_POOL_MS * US_PER_MS;
    while (!probe_is_done(other) && clock_ms_until(deadline_us) > 0) {
        struct pollfd socket = probe_pollfd(other);
        if (poll(&socket, 1, clock_ms_until(deadline_us)) > 0) {
            probe_advance(other);
        }
    }
    bool is_shared = pid_in(probe_rows(other)) == conn->pid;
    probe_free(other);
    int pid = 0;
    if (!ask_pid(&conn->sql, &pid, err)) {
        return false;
    }
    if (!is_shared && pid == conn->pid) {
        return true;
    }
    error_record(err, ERROR_INPUT, "%s is a pooler that shares a session between its clients",
                 conn->sql.name);
    return error_hint(err, "connect to the server itself, or to a pool with pool_mode = session");
}

bool postgres_find_backend(struct postgres_connection *conn, struct error *err)
{
    if (!ask_pid(&conn->sql, &conn->pid, err)) {
        return false;
    }
    snprintf(conn->watch.condition, sizeof conn->watch.condition, "pid = %d", conn->pid);
    /* A pooler makes up the number that it gives at login. */
    return conn->pid == PQbackendPID(conn->handle) || conn->replication ||
           check_session_mode(conn, err);
}

int postgres_backend_pid(struct sql *db)
{
    return postgres_connection_of(db)->pid;
}
