/* A control store's connection to PostgreSQL, which outlasts the server's restarts.
 *
 * One server session carries the statements, the role locks and LISTEN. So whoever has lost its
 * locks has lost the session too, and cannot write to the store on the strength of them.
 *
 * The session is a lease: the server ends it after SESSION_LEASE_MS of silence. A thread, the
 * renewer, breaks that silence for as long as the process is alive and not frozen. Only the
 * server's clock times the lease. When the session is lost, statements fail at once; the renewer
 * connects again, and takes the locks again before any statement is let through. */
#ifndef COORDINATOR_STORE_POSTGRES_SESSION_H
#define COORDINATOR_STORE_POSTGRES_SESSION_H

#include "base/buf.h"
#include "coordinator/store/backend.h"
#include "db/postgres.h"
#include "db/sql_backend.h"

#include <pthread.h>

#define SESSION_LEASE_MS 3000
#define SESSION_WRITE_TIMEOUT_MS 10000

/* A session that waits for a lock is not silent, so it waits only this long at a time. Otherwise
 * frozen processes in one line would each begin their lease when the one before had lost its. */
#define SESSION_WAIT_MS 400

struct session_lock {
    struct control_lock base;
    struct session *session;
    struct session_lock *next;
    int64_t key;
    char *label;
    bool resumable;
    bool released;     /* By its owner. The server is yet to be told. */
    struct error loss; /* ERROR_NONE unless it is gone for good. */
};

struct session {
    struct sql sql; /* What the shared queries see; filled in by session_sql_attach. */
    struct url url;
    int wake_fd;  /* An epoll set of the socket and `noted_fd`. */
    int noted_fd; /* Readable if a notification came in with some statement's answer. */
    pthread_t renewer;

    pthread_mutex_t mutex; /* Guards the rest, and is held for every use of `db`. */
    pthread_cond_t changed;
    size_t users;       /* The control, and each lock. */
    struct sql *db;     /* NULL while it is lost. */
    struct error cause; /* Why it is. */
    int server_pid;     /* Of the latest connection, which may be lost. */
    char *identity;     /* NULL if the store did not exist when we first connected. */
    bool in_transaction;
    bool transaction_lost;
    int64_t heard_us;        /* Monotonic: when the renewer last had an answer. */
    int64_t clock_offset_us; /* From our monotonic clock to the server's time of day. */
    int64_t defer_us; /* After an outage, standing roles are left to their holders until then. */
    struct session_lock *locks;
    struct buf listens; /* The LISTEN statements to repeat. */
};

struct session *session_open(const struct url *url, struct error *err);

/* Ends one use. The last closes the session. */
void session_release(struct session *session);

/* Takes the mutex and returns the connection; or NULL, without the mutex, if it is lost or one of
 * its locks is. */
struct sql *session_enter(struct session *session, struct error *err);

/* After each use of the connection: collects notifications, notices a loss, and lets the mutex go.
 * `failure` is NULL if all went well. */
void session_leave(struct session *session, const struct error *failure);

/* The rest need the mutex. */

/* Gives the connection up, and with it whatever the server holds for us. */
void session_lose(struct session *session, const struct error *cause);

/* Runs statements, and sets the clock by asking for the server's after them. */
bool session_script_timed(struct session *session, struct sql *db, const char *text,
                          struct error *err);

/* The number that stands for a lock or a channel at the server. */
int64_t session_key(const char *kind, const char *name);

#endif
