/* libpq's blocking calls, made of its others so that every wait is watched. */
#include "db/postgres/connection.h"

#include <stdio.h>
#include <sys/socket.h>

/* Giving up ends the connection, so that a late answer cannot be taken for the next one. */
static enum stall_outcome watch_socket(struct postgres_connection *conn, short events, bool block)
{
    struct pollfd socket = {.fd = PQsocket(conn->handle), .events = events};
    if (socket.fd < 0 || conn->stall.kind != ERROR_NONE) {
        return STALL_GIVEN_UP;
    }
    /* The TLS library can hold the end of a record that libpq had no room for. */
    if (block && conn->may_hold_input && poll(&socket, 1, 0) == 0) {
        conn->may_hold_input = false;
        return STALL_READY;
    }
    enum stall_outcome outcome = stall_watch_wait(&conn->watch, socket, block, &conn->stall);
    conn->may_hold_input = PQsslInUse(conn->handle);
    if (outcome == STALL_GIVEN_UP) {
        (void)shutdown(socket.fd, SHUT_RDWR);
        while (PQconsumeInput(conn->handle)) {
            /* Until libpq has seen the end, and marked the connection as bad. */
        }
    }
    return outcome;
}

bool postgres_await(struct sql *db, bool has_unsent)
{
    struct postgres_connection *conn = postgres_connection_of(db);
    return watch_socket(conn, has_unsent ? POLLIN | POLLOUT : POLLIN, true) == STALL_READY &&
           PQconsumeInput(conn->handle);
}

bool postgres_consume(struct sql *db)
{
    struct postgres_connection *conn = postgres_connection_of(db);
    return watch_socket(conn, POLLIN, false) != STALL_GIVEN_UP && PQconsumeInput(conn->handle);
}

static bool flush(struct sql *db)
{
    for (;;) {
        int unsent = PQflush(postgres_handle(db));
        if (unsent <= 0 || !postgres_await(db, true)) {
            return unsent == 0;
        }
    }
}

PGresult *postgres_next_result(struct sql *db)
{
    PGconn *handle = postgres_handle(db);
    (void)flush(db); /* The server may have said why it failed. */
    while (PQisBusy(handle) && postgres_await(db, false)) {
    }
    return PQgetResult(handle);
}

PGresult *postgres_answer(struct sql *db, int sent)
{
    PGresult *last = NULL;
    while (sent) {
        PGresult *result = postgres_next_result(db);
        if (result == NULL) {
            break;
        }
        PQclear(last);
        last = result;
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH ||
            PQstatus(postgres_handle(db)) != CONNECTION_OK) {
            break;
        }
    }
    return last;
}

bool postgres_copy_put(struct sql *db, const char *data, size_t size)
{
    return PQputCopyData(postgres_handle(db), data, (int)size) == 1 && flush(db);
}

int postgres_copy_get(struct sql *db, char **data)
{
    for (;;) {
        int size = PQgetCopyData(postgres_handle(db), data, 1);
        if (size != 0) {
            return size;
        }
        if (!postgres_await(db, false)) {
            return -2;
        }
    }
}

void postgres_abandon_copy(struct sql *db)
{
    PGconn *handle = postgres_handle(db);
    if (PQtransactionStatus(handle) != PQTRANS_ACTIVE ||
        PQpipelineStatus(handle) != PQ_PIPELINE_OFF) {
        return;
    }
    PGresult *result = postgres_answer(db, true);
    ExecStatusType status = PQresultStatus(result);
    PQclear(result);
    if (status == PGRES_COPY_IN) {
        (void)PQputCopyEnd(handle, "the copy was abandoned");
    }
    for (char *data = NULL; status == PGRES_COPY_OUT && postgres_copy_get(db, &data) > 0;) {
        PQfreemem(data);
    }
    PQclear(postgres_answer(db, true));
}

PGresult *postgres_exec(struct sql *db, const char *text)
{
    postgres_abandon_copy(db);
    return postgres_answer(db, PQsendQuery(postgres_handle(db), text));
}

bool postgres_await_client(struct sql *db, const char *application, int fd, struct error *err)
{
    const struct stall_watch *own = &postgres_connection_of(db)->watch;
    struct stall_watch watch = {
        .beside = own->beside, .name = own->name, .limit_ms = own->limit_ms};
    snprintf(watch.condition, sizeof watch.condition, "application_name = '%s'", application);
    return stall_watch_wait(&watch, (struct pollfd){.fd = fd, .events = POLLIN}, true, err) ==
           STALL_READY;
}
