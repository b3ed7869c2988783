#include "coordinator/store/postgres/session.h"

#include "base/actor.h"
#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "coordinator/store/postgres/roles.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    PING_MS = 500,
    RECONNECT_MS = 200,
    DEFER_MS = 1000,
    CONNECT_TIMEOUT_MS = 5000,
    ANSWER_TIMEOUT_MS = 15000,
    OLDEST_SERVER = 140000, /* The first with idle_session_timeout. */
};

int64_t session_key(const char *kind, const char *name)
{
    char *text = mem_format("lockstep control %s/%s", kind, name);
    uint64_t hash = XXH64(text, strlen(text), 0);
    free(text);
    return (int64_t)(hash >> 1);
}

/* Reckoned from the answer's arrival, so our reading is never ahead of the server's. */
bool session_script_timed(struct session *session, struct sql *db, const char *text,
                          struct error *err)
{
    char *script = mem_format("%s SELECT clock_timestamp()", text);
    PGresult *result = postgres_exec(db, script);
    free(script);
    bool ok = PQresultStatus(result) == PGRES_TUPLES_OK || postgres_fail(db, result, err);
    int64_t time_us = 0;
    if (ok &&
        timestamp_parse(PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0), &time_us)) {
        session->clock_offset_us = time_us - clock_monotonic_us();
    }
    PQclear(result);
    return ok;
}

static struct sql *connect_server(const struct url *url, struct error *err)
{
    struct actor actor = actor_of_process();
    char *application = mem_format(ROLES_APPLICATION "process %d on %s", actor.pid, actor.host);
    const struct postgres_options options = {
        .application = application,
        .connect_timeout_ms = CONNECT_TIMEOUT_MS,
        .lock_timeout_ms = SESSION_WRITE_TIMEOUT_MS,
        .answer_timeout_ms = ANSWER_TIMEOUT_MS,
    };
    struct sql *db = postgres_open(url, &options, err);
    free(application);
    return db;
}

/* A standby would grant locks that nobody else can see. */
static bool check_server(struct sql *db, struct error *err)
{
    PGconn *handle = postgres_handle(db);
    const char *encoding = PQparameterStatus(handle, "server_encoding");
    if (PQserverVersion(handle) < OLDEST_SERVER) {
        error_record(err, ERROR_INPUT, "%s is older than PostgreSQL 14", sql_name(db));
        return error_hint(err, "keep the control store on a newer server");
    }
    if (!text_equal(encoding, "UTF8") && !text_equal(encoding, "SQL_ASCII")) {
        error_record(err, ERROR_INPUT, "%s has encoding %s", sql_name(db), encoding);
        return error_hint(err, "keep the control store in a UTF8 database");
    }
    if (text_equal(PQparameterStatus(handle, "in_hot_standby"), "on")) {
        return postgres_fail_standby(db, err);
    }
    return true;
}

/* What a process has read of one store, such as generations and epochs, means nothing in another.
 * The OID tells a restored dump from the store that it was made of. */
static bool check_identity(struct session *session, struct sql *db, struct error *err)
{
    struct sql_rows *rows =
        sql_query(db,
                  "SELECT p.oid || p.prosrc FROM pg_proc p"
                  " JOIN pg_namespace n ON n.oid = p.pronamespace"
                  " WHERE nspname = 'lockstep' AND proname = 'control_identity'",
                  NULL, err);
    if (rows == NULL) {
        return false;
    }
    const char *identity = sql_rows_next(rows) ? sql_rows_text(rows, 0) : NULL;
    if (session->identity == NULL) {
        session->identity = mem_strdup(identity);
    }
    bool same = text_equal(identity, session->identity);
    sql_rows_free(rows);
    if (!same) {
        error_record(err, ERROR_FENCED, "the control store at %s has been lost or replaced",
                     sql_name(db));
        error_record_hint(err, "if it is lost, rebuild it with: lockstep config import FILE; then "
                               "start this process again");
    }
    return same;
}

/* Makes `db` the session's, or closes it. The lease starts before any lock is taken. */
static bool adopt(struct session *session, struct sql *db, struct error *err)
{
    char *setup = mem_format("SET idle_session_timeout = %d;"
                             "SET idle_in_transaction_session_timeout = %d;"
                             "SET default_transaction_read_only = off;"
                             "SET plan_cache_mode = force_generic_plan; %s",
                             SESSION_LEASE_MS, SESSION_LEASE_MS, buf_text(&session->listens));
    bool ok = check_server(db, err) && session_script_timed(session, db, setup, err) &&
              check_identity(session, db, err) && roles_take_again(session, db, err);
    free(setup);
    if (!ok) {
        sql_close(db);
        return false;
    }
    struct epoll_event readable = {.events = EPOLLIN};
    (void)epoll_ctl(session->wake_fd, EPOLL_CTL_ADD, PQsocket(postgres_handle(db)), &readable);
    session->db = db;
    session->server_pid = postgres_backend_pid(db);
    session->heard_us = clock_monotonic_us();
    return true;
}

void session_lose(struct session *session, const struct error *cause)
{
    PGconn *handle = postgres_handle(session->db);
    /* If libpq has closed the socket already, that has taken it out of the set. */
    (void)epoll_ctl(session->wake_fd, EPOLL_CTL_DEL, PQsocket(handle), NULL);
    sql_close(session->db);
    session->db = NULL;
    session->cause = *cause;
    session->cause.kind = ERROR_UNAVAILABLE;
    session->transaction_lost = session->in_transaction;
    roles_note_loss(session);
    pthread_cond_broadcast(&session->changed);
}

struct sql *session_enter(struct session *session, struct error *err)
{
    pthread_mutex_lock(&session->mutex);
    const struct error *obstacle = roles_first_loss(session);
    if (obstacle == NULL && (session->db == NULL || session->transaction_lost)) {
        obstacle = &session->cause;
    }
    if (obstacle == NULL) {
        return session->db;
    }
    *err = *obstacle;
    pthread_mutex_unlock(&session->mutex);
    return NULL;
}

static void look_over(struct session *session, const struct error *failure)
{
    if (session->db == NULL) {
        return;
    }
    PGconn *handle = postgres_handle(session->db);
    for (PGnotify *note = PQnotifies(handle); note != NULL; note = PQnotifies(handle)) {
        PQfreemem(note);
        (void)eventfd_write(session->noted_fd, 1);
    }
    struct error own;
    if (failure != NULL && failure->kind == ERROR_UNAVAILABLE &&
        (PQstatus(handle) != CONNECTION_OK || PQtransactionStatus(handle) == PQTRANS_ACTIVE)) {
        session_lose(session, failure);
    } else if (!roles_send_releases(session, &own)) {
        session_lose(session, &own);
    }
}

void session_leave(struct session *session, const struct error *failure)
{
    look_over(session, failure);
    pthread_mutex_unlock(&session->mutex);
}

/* An empty statement changes nothing in a transaction, and is answered even in a failed one. */
static void ping(struct session *session)
{
    struct error err;
    bool ok = PQtransactionStatus(postgres_handle(session->db)) == PQTRANS_IDLE
                  ? session_script_timed(session, session->db, "", &err)
                  : sql_script(session->db, "", &err);
    session->heard_us = clock_monotonic_us();
    look_over(session, ok ? NULL : &err);
}

/* Connects without the mutex, so that an unreachable server keeps no statement waiting. */
static void reconnect(struct session *session)
{
    struct error err;
    pthread_mutex_unlock(&session->mutex);
    struct sql *db = connect_server(&session->url, &err);
    pthread_mutex_lock(&session->mutex);
    if (db != NULL && adopt(session, db, &err)) {
        session->defer_us =
            session->locks == NULL ? clock_monotonic_us() + DEFER_MS * US_PER_MS : 0;
        (void)eventfd_write(session->noted_fd, 1); /* Wakes may have been missed. */
        return;
    }
    session->cause = err;
    /* A login that is refused now may be let in once the server is fully back. */
    session->cause.kind = err.kind == ERROR_FENCED ? ERROR_FENCED : ERROR_UNAVAILABLE;
}

static void *keep(void *context)
{
    struct session *session = context;
    int64_t retry_us = 0;
    pthread_mutex_lock(&session->mutex);
    while (session->users > 0) {
        int64_t due_us = session->db != NULL ? session->heard_us + PING_MS * US_PER_MS : retry_us;
        if (clock_monotonic_us() < due_us) {
            struct timespec due = {due_us / US_PER_SECOND, due_us % US_PER_SECOND * 1000};
            pthread_cond_clockwait(&session->changed, &session->mutex, CLOCK_MONOTONIC, &due);
        } else if (session->db != NULL) {
            ping(session);
        } else {
            reconnect(session);
            retry_us = clock_monotonic_us() + RECONNECT_MS * US_PER_MS;
        }
    }
    pthread_mutex_unlock(&session->mutex);
    return NULL;
}

/* Signals are left to the threads that expect them. */
static bool start_renewer(struct session *session, struct error *err)
{
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&session->renewer, NULL, keep, session);
    bool ok = errno == 0 || error_errno(err, "cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

static void session_free(struct session *session)
{
    sql_close(session->db);
    roles_free(session);
    (void)close(session->wake_fd);
    (void)close(session->noted_fd);
    pthread_cond_destroy(&session->changed);
    pthread_mutex_destroy(&session->mutex);
    buf_free(&session->listens);
    url_free(&session->url);
    free(session->identity);
    free(session);
}

struct session *session_open(const struct url *url, struct error *err)
{
    struct session *session = mem_alloc(sizeof *session);
    *session = (struct session){
        .url = url_copy(url),
        .wake_fd = epoll_create1(EPOLL_CLOEXEC),
        .noted_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .users = 1,
    };
    struct epoll_event readable = {.events = EPOLLIN};
    bool ok = epoll_ctl(session->wake_fd, EPOLL_CTL_ADD, session->noted_fd, &readable) == 0 ||
              error_errno(err, "cannot make a descriptor to wait on");
    struct sql *db = ok ? connect_server(url, err) : NULL;
    if (db == NULL || !adopt(session, db, err) || !start_renewer(session, err)) {
        session_free(session);
        return NULL;
    }
    return session;
}

void session_release(struct session *session)
{
    pthread_mutex_lock(&session->mutex);
    bool last = --session->users == 0;
    if (last) {
        pthread_cond_broadcast(&session->changed);
    }
    pthread_mutex_unlock(&session->mutex);
    if (last) {
        pthread_join(session->renewer, NULL);
        session_free(session);
    }
}
