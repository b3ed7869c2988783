/* A control store in schema lockstep of a PostgreSQL database. A group's writes take turns through
 * an advisory lock, and its listeners share a channel for each topic. */
#include "base/clock.h"
#include "base/mem.h"
#include "coordinator/store/postgres/read_only.h"
#include "coordinator/store/postgres/roles.h"
#include "coordinator/store/postgres/session_sql.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

static struct session *session_of(struct control *control)
{
    return (struct session *)control->db;
}

static struct control *connect_server(const struct url *url, enum control_mode mode,
                                      struct error *err)
{
    (void)mode;
    struct session *session = session_open(url, err);
    if (session == NULL) {
        return NULL;
    }
    struct control *control = mem_alloc(sizeof *control);
    *control = (struct control){
        .ops = &control_postgres_ops,
        .db = session_sql_attach(session),
        .url = url_copy(url),
    };
    return control;
}

/* The session goes with `db`. */
static void disconnect(struct control *control)
{
    (void)control;
}

static bool begin(struct control *control, const char *group, enum sql_access access,
                  struct error *err)
{
    return session_sql_begin_locked(session_of(control), access, session_key("write", group), err);
}

static bool exclude_naming(struct control *control, struct error *err)
{
    int64_t unused = 0;
    return sql_query_int(control->db, "SELECT pg_advisory_xact_lock($1)",
                         SQL_ARGS(sql_int(session_key("names", ""))), &unused, err);
}

struct channel_name {
    char text[32];
};

static struct channel_name channel_of(const char *topic)
{
    struct channel_name name;
    (void)snprintf(name.text, sizeof name.text, "lockstep_%" PRIx64,
                   (uint64_t)session_key("wake", topic));
    return name;
}

static bool commit_and_wake(struct control *control, const char *const *topics, size_t count,
                            struct error *err)
{
    struct buf notify = {0};
    for (size_t i = 0; i < count; i++) {
        buf_add_format(&notify, "NOTIFY %s;", channel_of(topics[i]).text);
    }
    bool ok = session_sql_commit_after(session_of(control), buf_text(&notify), err);
    buf_free(&notify);
    return ok;
}

/* Calls a function that waits a while for the group's write lock, and says if the claim stands. */
static bool call_publisher(struct control *control, const char *call, const struct sql_arg *args,
                           bool *claimed, struct error *err)
{
    int64_t deadline_us = clock_monotonic_us() + SESSION_WRITE_TIMEOUT_MS * US_PER_MS;
    while (!sql_query_bool(control->db, call, args, claimed, err)) {
        if (err->kind != ERROR_HELD || clock_ms_until(deadline_us) == 0) {
            return false;
        }
    }
    return true;
}

static bool publish(struct control *control, const struct publisher *publisher,
                    const struct queue_position *position, bool *claimed, struct error *err)
{
    struct channel_name channel = channel_of(publisher->group);
    return call_publisher(
        control, "SELECT control_publish($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        SQL_ARGS(sql_int(session_key("write", publisher->group)), sql_int(SESSION_WAIT_MS),
                 sql_text(channel.text), sql_text(publisher->queue), sql_int(publisher->epoch),
                 sql_int(position->max_cmt_lsn), sql_time(position->max_cmt_time_us),
                 position->is_follower ? sql_null() : sql_int(position->applied_lsn),
                 sql_int(position->dispatched_lsn), sql_int(position->generation),
                 sql_time(position->pending_time_us), sql_int(position->keep_from_lsn)),
        claimed, err);
}

/* A queue's name has no space or comma. */
static bool publish_siblings(struct control *control, const struct publisher *leader,
                             const struct round_position *position, bool *claimed,
                             struct error *err)
{
    struct buf queues = {0};
    for (size_t i = 0; i < position->queue_count; i++) {
        const struct queue_applied *queue = &position->queues[i];
        buf_add_format(&queues, "%s%s %" PRI_LSN " %" PRId64 " %" PRI_LSN, i > 0 ? "," : "",
                       queue->queue, queue->applied_lsn, queue->pending_time_us,
                       queue->keep_from_lsn);
    }
    bool ok = call_publisher(
        control, "SELECT control_publish_round($1, $2, $3, $4, $5, $6, $7)",
        SQL_ARGS(sql_int(session_key("write", leader->group)), sql_int(SESSION_WAIT_MS),
                 sql_text(leader->queue), sql_int(leader->epoch), sql_text(buf_text(&queues)),
                 sql_int(position->dispatched_lsn), sql_int(position->generation)),
        claimed, err);
    buf_free(&queues);
    return ok;
}

/* If the session is lost meanwhile, the next one listens. */
static int wake_fd(struct control *control, const char *topic)
{
    struct session *session = session_of(control);
    char *listen = mem_format("LISTEN %s;", channel_of(topic).text);
    struct error err;
    pthread_mutex_lock(&session->mutex);
    bool is_new = strstr(buf_text(&session->listens), listen) == NULL;
    if (is_new) {
        buf_add_text(&session->listens, listen);
    }
    bool ok = !is_new || session->db == NULL || sql_script(session->db, listen, &err);
    session_leave(session, ok ? NULL : &err);
    free(listen);
    return session->wake_fd;
}

static void clear_wake(struct control *control)
{
    struct session *session = session_of(control);
    pthread_mutex_lock(&session->mutex);
    if (session->db != NULL && !PQconsumeInput(postgres_handle(session->db))) {
        struct error err;
        postgres_fail(session->db, NULL, &err);
        session_lose(session, &err);
    }
    session_leave(session, NULL);
    eventfd_t count = 0;
    (void)eventfd_read(session->noted_fd, &count);
}

static struct control_lock *lock_role(struct control *control, const struct lock_request *request,
                                      struct error *err)
{
    return roles_lock(session_of(control), request, err);
}

static bool is_locked(struct control *control, const char *role, const char *name, bool *locked,
                      struct error *err)
{
    return roles_is_locked(session_of(control), role, name, locked, err);
}

static bool check_lease(struct control *control, struct error *err)
{
    struct session *session = session_of(control);
    if (session_enter(session, err) == NULL) {
        return false;
    }
    session_leave(session, NULL);
    return true;
}

static int64_t now_us(struct control *control)
{
    struct session *session = session_of(control);
    pthread_mutex_lock(&session->mutex);
    int64_t offset_us = session->clock_offset_us;
    pthread_mutex_unlock(&session->mutex);
    return clock_monotonic_us() + offset_us;
}

static bool query(struct control *control, const char *text, struct query_result *result,
                  struct error *err)
{
    struct session *session = session_of(control);
    struct sql *db = session_enter(session, err);
    if (db == NULL) {
        return false;
    }
    bool ok = pg_read_only_query(db, text, result, err);
    session_leave(session, ok ? NULL : err);
    return ok;
}

static bool identify(struct control *control, char **identity, struct error *err)
{
    return sql_query_text(control->db, "SELECT control_identity()", NULL, identity, err);
}

const struct control_ops control_postgres_ops = {
    .connect = connect_server,
    .disconnect = disconnect,
    .begin = begin,
    .exclude_naming = exclude_naming,
    .commit_and_wake = commit_and_wake,
    .publish = publish,
    .publish_round = publish_siblings,
    .wake_fd = wake_fd,
    .clear_wake = clear_wake,
    .lock = lock_role,
    .is_locked = is_locked,
    .check_lease = check_lease,
    .identify = identify,
    .now_us = now_us,
    .query = query,
};
