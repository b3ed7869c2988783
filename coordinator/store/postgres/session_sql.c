#include "coordinator/store/postgres/session_sql.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* No such table, or no such function. */
static bool is_missing(const char *sqlstate)
{
    return text_equal(sqlstate, "42P01") || text_equal(sqlstate, "42883");
}

static struct session *session_of(struct sql *db)
{
    return (struct session *)db;
}

static bool leave(struct session *session, bool ok, const struct error *err)
{
    session_leave(session, ok ? NULL : err);
    return ok;
}

static bool begin(struct sql *outer, enum sql_access access, struct error *err)
{
    struct session *session = session_of(outer);
    struct sql *db = session_enter(session, err);
    if (db == NULL) {
        return false;
    }
    bool ok = sql_begin(db, access, err);
    session->in_transaction |= ok;
    return leave(session, ok, err);
}

/* One round trip, unless it has to wait. The clock is read last, so times rise in the order of the
 * group's writes. */
bool session_sql_begin_locked(struct session *session, enum sql_access access, int64_t key,
                              struct error *err)
{
    struct sql *db = session_enter(session, err);
    if (db == NULL) {
        return false;
    }
    if (session->in_transaction) {
        error_record(err, ERROR_FAILED, "%s: a transaction is already open", sql_name(db));
        return leave(session, false, err);
    }
    char *script = mem_format(
        "BEGIN; %s SET LOCAL lock_timeout = %d; SELECT pg_advisory_xact_lock(%" PRId64 ");"
        "SET LOCAL lock_timeout = %d;",
        access == SQL_WRITE_LAZY ? "SET LOCAL synchronous_commit = off;" : "", SESSION_WAIT_MS, key,
        SESSION_WRITE_TIMEOUT_MS);
    int64_t deadline_us = clock_monotonic_us() + SESSION_WRITE_TIMEOUT_MS * US_PER_MS;
    do {
        session->in_transaction = session_script_timed(session, db, script, err);
        if (!session->in_transaction) {
            sql_rollback(db);
        }
    } while (!session->in_transaction && err->kind == ERROR_HELD &&
             clock_ms_until(deadline_us) > 0);
    free(script);
    return leave(session, session->in_transaction, err);
}

static bool commit(struct sql *outer, struct error *err)
{
    struct session *session = session_of(outer);
    struct sql *db = session_enter(session, err);
    if (db == NULL) {
        return false;
    }
    session->in_transaction = false;
    return leave(session, sql_commit(db, err), err);
}

static void rollback(struct sql *outer)
{
    struct session *session = session_of(outer);
    pthread_mutex_lock(&session->mutex);
    if (session->db != NULL) {
        sql_rollback(session->db);
    }
    session->in_transaction = false;
    session->transaction_lost = false;
    session_leave(session, NULL);
}

static bool script(struct sql *outer, const char *text, struct error *err)
{
    struct sql *db = session_enter(session_of(outer), err);
    return db != NULL && leave(session_of(outer), sql_script(db, text, err), err);
}

/* In a transaction that has failed, the statements do too, and the COMMIT is never reached. */
bool session_sql_commit_after(struct session *session, const char *statements, struct error *err)
{
    struct sql *db = session_enter(session, err);
    bool ok = db != NULL;
    if (ok) {
        char *text = mem_format("%s COMMIT", statements);
        ok = sql_script(db, text, err);
        free(text);
        session->in_transaction = !ok;
        leave(session, ok, err);
    }
    if (!ok) {
        rollback(&session->sql);
    }
    return ok;
}

/* An error message can quote any bytes, and the server would refuse to record it. */
static const struct sql_arg *with_valid_text(const struct sql_arg *args, size_t count,
                                             struct arena *arena)
{
    struct sql_arg *repaired = NULL;
    for (size_t i = 0; i < count; i++) {
        if (args[i].type != SQL_TEXT || text_is_utf8(args[i].data, args[i].size)) {
            continue;
        }
        if (repaired == NULL) {
            repaired = memcpy(arena_alloc(arena, count, sizeof *args), args, count * sizeof *args);
        }
        struct buf text = {0};
        text_add_printable(&text, args[i].data);
        repaired[i] = sql_text(arena_strdup(arena, buf_text(&text)));
        buf_free(&text);
    }
    return repaired != NULL ? repaired : args;
}

static bool run(struct sql *outer, const char *text, const struct sql_arg *args, size_t arg_count,
                struct sql_rows *rows, struct error *err)
{
    struct session *session = session_of(outer);
    struct sql *db = session_enter(session, err);
    if (db == NULL) {
        return false;
    }
    struct arena arena = {0};
    bool ok =
        db->backend->run(db, text, with_valid_text(args, arg_count, &arena), arg_count, rows, err);
    arena_free(&arena);
    if (ok && rows == NULL) {
        outer->changed = sql_changed(db);
    }
    /* The schema may have been dropped, which connecting again will show. */
    if (!ok && is_missing(postgres_sqlstate(db))) {
        err->kind = ERROR_UNAVAILABLE;
        session_lose(session, err);
    }
    return leave(session, ok, err);
}

static void close_relay(struct sql *outer)
{
    rollback(outer);
    session_release(session_of(outer));
}

struct sql *session_sql_attach(struct session *session)
{
    static const struct sql_backend backend = {
        .dialect = SQL_POSTGRES,
        .close = close_relay,
        .begin = begin,
        .commit = commit,
        .rollback = rollback,
        .script = script,
        .run = run,
    };
    session->sql = (struct sql){.backend = &backend, .name = session->url.display};
    return &session->sql;
}
