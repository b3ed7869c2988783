#include "applier/agent/target_connection.h"

#include "base/clock.h"
#include "base/mem.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

#define SEARCH_POLL_MS 2
#define CANCEL_POLL_MS 200
#define YIELD_POLL_US (20 * US_PER_MS)

struct target_connection {
    struct agent_context *context;
    struct control *control; /* Opened only under max_connections. */
    struct control_lock *permit;
    pthread_mutex_t mutex; /* Held to change `target`, and by another thread to read it. */
    struct target *target;
    /* As they were when it connected. */
    int64_t lock_timeout_ms;
    int64_t max_connections;
    bool keeps_columns;
    int64_t used_us;
    bool is_kept;
};

struct target_connection *target_connection_new(struct agent_context *context)
{
    struct target_connection *connection = mem_zeroed(1, sizeof *connection);
    connection->context = context;
    pthread_mutex_init(&connection->mutex, NULL);
    connection->used_us = clock_monotonic_us();
    return connection;
}

static void set_target(struct target_connection *connection, struct target *target)
{
    pthread_mutex_lock(&connection->mutex);
    connection->target = target;
    pthread_mutex_unlock(&connection->mutex);
}

void target_connection_cancel(struct target_connection *connection)
{
    pthread_mutex_lock(&connection->mutex);
    if (connection->target != NULL) {
        target_cancel(connection->target);
    }
    pthread_mutex_unlock(&connection->mutex);
}

void target_connection_drop(struct target_connection *connection)
{
    struct target *target = connection->target;
    set_target(connection, NULL);
    target_free(target);
    control_unlock(connection->permit);
    connection->permit = NULL;
}

void target_connection_free(struct target_connection *connection)
{
    if (connection != NULL) {
        target_connection_drop(connection);
        control_free(connection->control);
        pthread_mutex_destroy(&connection->mutex);
        free(connection);
    }
}

static bool is_wanted_elsewhere(struct target_connection *connection)
{
    bool wanted = false;
    struct error unknown;
    bool is_known = control_is_locked(connection->control, ROLE_CONNECTING,
                                      connection->context->publisher.group, &wanted, &unknown);
    /* After a lapse of its lease, another may have our permit. */
    return is_known ? wanted : unknown.kind == ERROR_FENCED;
}

static bool try_permits(struct target_connection *connection, int64_t count, struct error *err)
{
    for (int64_t i = 0; i < count && connection->permit == NULL; i++) {
        char *name = mem_format("%s.%" PRId64, connection->context->publisher.group, i);
        connection->permit = control_lock(connection->control, ROLE_CONNECTION, name, 0, err);
        free(name);
    }
    return connection->permit != NULL;
}

static bool may_wait(const struct target_connection *connection, int64_t deadline_us)
{
    return clock_ms_until(deadline_us) > 0 && !atomic_load(&connection->context->cancelled);
}

static struct control_lock *await_turn(struct target_connection *connection, int64_t deadline_us,
                                       struct error *err)
{
    struct control_lock *session = NULL;
    do {
        int left_ms = clock_ms_until(deadline_us);
        session =
            control_lock(connection->control, ROLE_CONNECTING, connection->context->publisher.group,
                         left_ms < CANCEL_POLL_MS ? left_ms : CANCEL_POLL_MS, err);
    } while (session == NULL && err->kind == ERROR_HELD && may_wait(connection, deadline_us));
    return session;
}

static bool await_permit(struct target_connection *connection, const struct settings *settings,
                         struct error *err)
{
    struct agent_context *context = connection->context;
    if (connection->control == NULL) {
        connection->control = control_open_again(context->control, err);
        if (connection->control == NULL) {
            return false;
        }
    }
    if (!is_wanted_elsewhere(connection) &&
        try_permits(connection, settings->max_connections, err)) {
        return true;
    }
    int64_t deadline_us = clock_monotonic_us() + settings->connect_timeout_ms * US_PER_MS;
    struct control_lock *session = await_turn(connection, deadline_us, err);
    while (session != NULL && !try_permits(connection, settings->max_connections, err) &&
           may_wait(connection, deadline_us)) {
        poll(NULL, 0, SEARCH_POLL_MS);
    }
    control_unlock(session);
    if (connection->permit == NULL && err->kind == ERROR_HELD) {
        error_record(err, ERROR_HELD,
                     "all %" PRId64 " connections that max_connections allows are busy",
                     settings->max_connections);
        error_record_hint(err, "raise max_connections, or find what blocks the other queues");
    }
    return connection->permit != NULL;
}

static bool is_outdated(const struct target_connection *connection, const struct settings *settings)
{
    return connection->lock_timeout_ms != settings->lock_timeout_ms ||
           connection->keeps_columns != (settings->ddl == DDL_OFF) ||
           connection->max_connections != settings->max_connections;
}

struct target *target_connection_get(struct target_connection *connection,
                                     const struct settings *settings, bool *is_new,
                                     struct error *err)
{
    *is_new = connection->target == NULL || is_outdated(connection, settings);
    if (!*is_new) {
        return connection->target;
    }
    target_connection_drop(connection);
    if (settings->max_connections > 0 && !await_permit(connection, settings, err)) {
        return NULL;
    }
    struct target_options options = {
        .group = connection->context->publisher.group,
        .mirrors_source = connection->context->mirrors_source,
        .ignored = connection->context->ignored,
        .ignored_columns = connection->context->ignored_columns,
        .keeps_columns = settings->ddl == DDL_OFF,
        .orderings = connection->context->orderings,
        .lock_timeout_ms = (int)settings->lock_timeout_ms,
        .connect_timeout_ms = (int)settings->connect_timeout_ms,
    };
    connection->lock_timeout_ms = settings->lock_timeout_ms;
    connection->keeps_columns = options.keeps_columns;
    connection->max_connections = settings->max_connections;
    set_target(connection, target_open(&connection->context->target, &options, err));
    if (connection->target == NULL) {
        target_connection_drop(connection);
    }
    return connection->target;
}

void target_connection_note_use(struct target_connection *connection)
{
    connection->used_us = clock_monotonic_us();
}

void target_connection_keep(struct target_connection *connection, bool keeps)
{
    connection->is_kept = keeps;
}

int64_t target_connection_tend(struct target_connection *connection,
                               const struct settings *settings)
{
    if (connection->is_kept) {
        return INT64_MAX;
    }
    int64_t now_us = clock_monotonic_us();
    int64_t until_us = INT64_MAX;
    if (settings->connections == CONNECTIONS_DEMAND) {
        until_us = now_us;
    } else if (settings->connections == CONNECTIONS_IDLE) {
        until_us = connection->used_us + settings->idle_timeout_ms * US_PER_MS;
    }
    if (connection->target == NULL || until_us <= now_us ||
        connection->max_connections != settings->max_connections ||
        (connection->permit != NULL && is_wanted_elsewhere(connection))) {
        target_connection_drop(connection);
        return INT64_MAX;
    }
    if (connection->permit != NULL) {
        clock_wake_by(&until_us, now_us + YIELD_POLL_US);
    }
    return until_us;
}
