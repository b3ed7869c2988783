/* The functions that are called here are in schema/postgres/control. */
#include "coordinator/store/postgres/roles.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_held(const struct session_lock *lock)
{
    return !lock->released && lock->loss.kind == ERROR_NONE;
}

static bool take(struct sql *db, int64_t key, int wait_ms, bool *taken, struct error *err)
{
    return sql_query_bool(db, "SELECT control_take_lock($1, $2)",
                          SQL_ARGS(sql_int(key), sql_int(wait_ms)), taken, err);
}

/* Sets `held` to ERROR_HELD, in words that name the holder. */
static bool name_holder(struct sql *db, int64_t key, int *server_pid, struct error *held,
                        struct error *err)
{
    struct sql_rows *rows = sql_query(db,
                                      "SELECT pid, application_name FROM pg_stat_activity"
                                      " WHERE pid = (SELECT control_lock_holder($1))",
                                      SQL_ARGS(sql_int(key)), err);
    if (rows == NULL) {
        return false;
    }
    bool found = sql_rows_next(rows);
    const char *application = found ? sql_rows_text(rows, 1) : NULL;
    bool is_ours = application != NULL && text_starts_with(application, ROLES_APPLICATION);
    *server_pid = found ? (int)sql_rows_int(rows, 0) : 0;
    error_record(held, ERROR_HELD, "held by %s",
                 is_ours ? application + strlen(ROLES_APPLICATION) : "another process");
    sql_rows_free(rows);
    return true;
}

static void unlink_lock(struct session_lock **link)
{
    struct session_lock *lock = *link;
    *link = lock->next;
    free(lock->label);
    free(lock);
}

bool roles_send_releases(struct session *session, struct error *err)
{
    struct sql *db = session->db;
    if (db != NULL && PQtransactionStatus(postgres_handle(db)) == PQTRANS_INERROR) {
        return true;
    }
    for (struct session_lock **link = &session->locks; *link != NULL;) {
        int64_t unlocked = 0;
        if (!(*link)->released) {
            link = &(*link)->next;
        } else if (db == NULL || (*link)->loss.kind != ERROR_NONE ||
                   sql_query_int(db, "SELECT pg_advisory_unlock($1)",
                                 SQL_ARGS(sql_int((*link)->key)), &unlocked, err)) {
            unlink_lock(link);
        } else {
            return false;
        }
    }
    return true;
}

static void release(struct control_lock *base)
{
    struct session_lock *lock = (struct session_lock *)base;
    struct session *session = lock->session;
    struct error unused;
    pthread_mutex_lock(&session->mutex);
    lock->released = true;
    if (session->db == NULL) {
        (void)roles_send_releases(session, &unused);
    }
    session_leave(session, NULL);
    session_release(session);
}

/* The server would grant a session its own lock again. */
static bool has_already(const struct session *session, int64_t key)
{
    const struct session_lock *lock = session->locks;
    while (lock != NULL && lock->key != key) {
        lock = lock->next;
    }
    return lock != NULL;
}

static bool await_lock(struct session *session, int64_t key, int timeout_ms, bool *taken,
                       struct error *err)
{
    int64_t deadline_us = clock_monotonic_us() + timeout_ms * US_PER_MS;
    int left_ms = timeout_ms;
    do {
        if (!take(session->db, key, left_ms < SESSION_WAIT_MS ? left_ms : SESSION_WAIT_MS, taken,
                  err)) {
            /* There is no telling whether it has the lock. */
            err->kind = ERROR_UNAVAILABLE;
            session_lose(session, err);
            return false;
        }
        left_ms = clock_ms_until(deadline_us);
    } while (!*taken && left_ms > 0);
    return true;
}

struct control_lock *roles_lock(struct session *session, const struct lock_request *request,
                                struct error *err)
{
    if (session_enter(session, err) == NULL) {
        return NULL;
    }
    int64_t key = session_key(request->role, request->name);
    bool taken = false;
    int server_pid = 0;
    if (request->resumable && clock_monotonic_us() < session->defer_us) {
        error_record(err, ERROR_HELD, "reserved for its last holder, which may be reconnecting");
    } else if ((has_already(session, key) ||
                await_lock(session, key, request->timeout_ms, &taken, err)) &&
               !taken) {
        (void)name_holder(session->db, key, &server_pid, err, err);
    }
    if (!taken) {
        session_leave(session, err);
        return NULL;
    }
    struct session_lock *lock = mem_alloc(sizeof *lock);
    *lock = (struct session_lock){
        .base = {release},
        .session = session,
        .next = session->locks,
        .key = key,
        .label = mem_format("%s lock of %s", request->role, request->name),
        .resumable = request->resumable,
    };
    session->locks = lock;
    session->users++;
    session_leave(session, NULL);
    return &lock->base;
}

bool roles_is_locked(struct session *session, const char *role, const char *name, bool *locked,
                     struct error *err)
{
    return sql_query_bool(&session->sql, "SELECT control_lock_holder($1)",
                          SQL_ARGS(sql_int(session_key(role, name))), locked, err);
}

void roles_note_loss(struct session *session)
{
    struct error unused;
    (void)roles_send_releases(session, &unused);
    for (struct session_lock *lock = session->locks; lock != NULL; lock = lock->next) {
        if (is_held(lock) && !lock->resumable) {
            error_record(&lock->loss, ERROR_UNAVAILABLE,
                         "the %s ended with the connection to the control store: %s", lock->label,
                         session->cause.message);
            error_record_hint(&lock->loss, "run the command again");
        }
    }
}

bool roles_take_again(struct session *session, struct sql *db, struct error *err)
{
    for (struct session_lock *lock = session->locks; lock != NULL; lock = lock->next) {
        bool taken = !is_held(lock);
        int server_pid = 0;
        struct error held;
        if ((!taken && !take(db, lock->key, 0, &taken, err)) ||
            (!taken && !name_holder(db, lock->key, &server_pid, &held, err))) {
            return false;
        }
        if (taken) {
            continue;
        }
        /* The server may not know yet that our last session is over. */
        if (server_pid == session->server_pid || server_pid == 0) {
            return error_set(err, ERROR_UNAVAILABLE, "%s: the %s is not free yet", sql_name(db),
                             lock->label);
        }
        error_record(&lock->loss, ERROR_FENCED,
                     "the %s was lost while this process was frozen or cut off, and is now %s",
                     lock->label, held.message);
        error_record_hint(&lock->loss,
                          "start it with --spare to have it wait for the lock instead");
    }
    return true;
}

const struct error *roles_first_loss(const struct session *session)
{
    for (const struct session_lock *lock = session->locks; lock != NULL; lock = lock->next) {
        if (!lock->released && lock->loss.kind != ERROR_NONE) {
            return &lock->loss;
        }
    }
    return NULL;
}

void roles_free(struct session *session)
{
    while (session->locks != NULL) {
        unlink_lock(&session->locks);
    }
}
