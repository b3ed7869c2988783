/* Waiting for a server that may never answer. Keepalives do not find one that is frozen, since its
 * kernel answers them. */
#include "base/clock.h"
#include "base/postgres/connection.h"

#include <poll.h>
#include <sys/socket.h>

/* Giving up ends the connection, so that a late answer cannot be taken for the next one. */
static void await_input(struct postgres_connection *conn, int64_t deadline_us)
{
    while (PQisBusy(conn->handle)) {
        struct pollfd input = {.fd = PQsocket(conn->handle), .events = POLLIN};
        if (poll(&input, 1, clock_ms_until(deadline_us)) == 0) {
            conn->gave_up = true;
            shutdown(input.fd, SHUT_RDWR);
        }
        if (!PQconsumeInput(conn->handle)) {
            return;
        }
    }
}

PGresult *postgres_answer(struct postgres_connection *conn, int sent)
{
    int64_t deadline_us = clock_monotonic_us() + conn->answer_timeout_ms * US_PER_MS;
    PGresult *last = NULL;
    while (sent) {
        await_input(conn, deadline_us);
        PGresult *result = PQgetResult(conn->handle);
        if (result == NULL) {
            break;
        }
        PQclear(last);
        last = result;
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH ||
            PQstatus(conn->handle) != CONNECTION_OK) {
            break;
        }
    }
    return last;
}

PGresult *postgres_exec(struct sql *db, const char *text)
{
    struct postgres_connection *conn = postgres_connection_of(db);
    /* PQexec also clears away a COPY that was left unfinished. */
    return conn->answer_timeout_ms > 0 ? postgres_answer(conn, PQsendQuery(conn->handle, text))
                                       : PQexec(conn->handle, text);
}
