#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/backend.h"
#include "coordinator/store/secrets.h"
#include "schema/migrate.h"

#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *word;
    const char *object;
    const char *rival;
    const char *hint;
} roles[] = {
    [ROLE_APPLIER] = {"applier", "queue", "an applier",
                      "stop that process, or use apply --spare to take over when it ends"},
    [ROLE_LEADER] = {"leader", "group", "a leader", "stop that process"},
    [ROLE_PRODUCER] = {"producer", "queue", "a producer",
                       "a queue takes one producer at a time: wait for that process, or stop it"},
    [ROLE_HOLDER] = {"holder", "group", "a command holding it",
                     "try again when that command has ended"},
    [ROLE_FAILOVER] = {"failover", "group", "a failover, purgeq or reopen under way",
                       "try again when that command has ended"},
    [ROLE_SUPERVISOR] = {"supervisor", "group", "a supervisor",
                         "stop that process, or use run --spare to take over when it ends"},
    [ROLE_LOADER] = {"loader", "group", "a load under way",
                     "wait for that process; lockstep status shows whether a load is still due"},
    [ROLE_SETUP] = {"setup", "group", "a process setting up its source",
                    "try again when it has finished"},
    [ROLE_REMOVER] = {"remover", "group or queue", "a removal under way",
                      "try again when that command has ended"},
    [ROLE_ALERTER] = {"alerter", "group", "a process sending its alerts", "stop that process"},
    [ROLE_CONNECTION] = {"connection", "connection", "a user", "raise max_connections"},
    [ROLE_CONNECTING] = {"connecting", "group", "an agent waiting to connect",
                         "raise max_connections"},
};

bool control_missing(const struct url *url, struct error *err)
{
    error_record(err, ERROR_INPUT, "there is none at %s", url->display);
    return error_hint(err, "name the right one with --control or $LOCKSTEP_CONTROL, or make one "
                           "with: lockstep group create GROUP --target URL");
}

static const struct {
    const struct url_scheme *scheme;
    const struct control_ops *ops;
} backends[] = {
    {&url_sqlite, &control_sqlite_ops},
#ifdef LOCKSTEP_WITH_POSTGRES
    {&url_postgres, &control_postgres_ops},
#endif
};

static struct control *connect_to(const struct url *url, enum control_mode mode, struct error *err)
{
    const struct control_ops *ops = NULL;
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        ops = backends[i].scheme == url->scheme ? backends[i].ops : ops;
    }
    if (!ops) {
        error_record(err, ERROR_INPUT, "%s cannot be a control store", url->display);
        error_record_hint(err, "give the path of a file, or a postgresql:// URL");
        return NULL;
    }
    struct control *control = ops->connect(url, mode, err);
    if (control) {
        control->mode = mode;
    }
    return control;
}

static bool hide_passwords(void *control, struct error *err)
{
    return secrets_migrate(control, err);
}

/* On a connection of its own, since the caller's may be read-only. */
static bool migrate(const struct url *url, struct error *err)
{
    struct control *writer = connect_to(url, CONTROL_WRITE, err);
    bool ok =
        writer && schema_migrate_then(writer->db, SCHEMA_CONTROL, hide_passwords, writer, err);
    control_free(writer);
    return ok;
}

static bool ensure_format(struct control *control, struct error *err)
{
    enum schema_state state = SCHEMA_ABSENT;
    if (!schema_inspect(control->db, SCHEMA_CONTROL, &state, err)) {
        return false;
    }
    if (state == SCHEMA_ABSENT && control->mode != CONTROL_CREATE) {
        return control_missing(&control->url, err);
    }
    return state == SCHEMA_CURRENT || migrate(&control->url, err);
}

static struct control *open_resolved(const struct url *url, enum control_mode mode,
                                     struct error *err)
{
    struct control *control = connect_to(url, mode, err);
    if (control && ensure_format(control, err)) {
        return control;
    }
    control_free(control);
    error_record_context(err, "control store");
    return NULL;
}

struct control *control_open(const char *url, enum control_mode mode, struct error *err)
{
    struct url resolved = {0};
    if (!url_resolve(url, NULL, &resolved, err)) {
        error_record_context(err, "control store");
        return NULL;
    }
    struct control *control = open_resolved(&resolved, mode, err);
    url_free(&resolved);
    return control;
}

bool control_exists(const struct url *url, bool *exists, struct error *err)
{
    if (url_is_file(url)) {
        *exists = !url_is_missing_file(url);
        return true;
    }
    struct control *control = connect_to(url, CONTROL_READ, err);
    enum schema_state state = SCHEMA_ABSENT;
    bool ok = control && schema_inspect(control->db, SCHEMA_CONTROL, &state, err);
    control_free(control);
    *exists = state != SCHEMA_ABSENT;
    return ok || error_wrap(err, "control store");
}

struct control *control_open_again(const struct control *control, struct error *err)
{
    enum control_mode mode = control->mode == CONTROL_READ ? CONTROL_READ : CONTROL_WRITE;
    return open_resolved(&control->url, mode, err);
}

void control_free(struct control *control)
{
    if (!control) {
        return;
    }
    control->ops->disconnect(control);
    sql_close(control->db);
    url_free(&control->url);
    free(control->base_dir);
    free(control->writing_group);
    free(control);
}

const struct url *control_url(const struct control *control)
{
    return &control->url;
}

struct sql *control_sql(struct control *control)
{
    return control->db;
}

bool control_resolve(const struct control *control, const char *stored, struct url *url,
                     struct error *err)
{
    if (!url_resolve(stored, control->base_dir, url, err)) {
        return false;
    }
    url_set_state_dir(url, &control->url, NULL);
    return true;
}

char *control_to_stored(const struct control *control, const char *given, struct error *err)
{
    return url_to_stored(given, control->base_dir, err);
}

bool control_begin(struct control *control, const char *group, enum sql_access access,
                   struct error *err)
{
    if (!text_equal(control->writing_group, group)) {
        free(control->writing_group);
        control->writing_group = mem_strdup(group);
    }
    return control->ops->begin(control, group, access, err) || error_wrap(err, "control store");
}

/* No group or queue has a slash in its name. */
static char *change_topic(const char *group)
{
    return mem_format("%s/changes", group);
}

static bool finish(struct control *control, bool ok, const char *const *topics, size_t count,
                   struct error *err)
{
    bool committed = ok && count > 0 ? control->ops->commit_and_wake(control, topics, count, err)
                                     : sql_finish(control->db, ok, err);
    return committed || (ok && error_wrap(err, "control store"));
}

bool control_finish(struct control *control, bool ok, bool wake, struct error *err)
{
    char *changes = wake && control->writing_group ? change_topic(control->writing_group) : NULL;
    const char *const topics[] = {control->writing_group, changes};
    ok = finish(control, ok, topics, changes ? COUNT_OF(topics) : 0, err);
    free(changes);
    return ok;
}

bool control_finish_publish(struct control *control, bool ok, bool wake, struct error *err)
{
    const char *topic = control->writing_group;
    return finish(control, ok, &topic, wake ? 1 : 0, err);
}

bool control_exclude_naming(struct control *control, struct error *err)
{
    return !control->ops->exclude_naming || control->ops->exclude_naming(control, err);
}

int64_t control_now_us(struct control *control)
{
    return control->ops->now_us ? control->ops->now_us(control) : clock_wall_us();
}

int control_wake_fd(struct control *control, const char *group)
{
    return control->ops->wake_fd(control, group);
}

int control_change_fd(struct control *control, const char *group)
{
    char *topic = change_topic(group);
    int fd = control->ops->wake_fd(control, topic);
    free(topic);
    return fd;
}

void control_clear_wake(struct control *control)
{
    control->ops->clear_wake(control);
}

/* The other roles guard a procedure, which cannot know what was done while it had no lock. */
static bool is_resumable(enum control_role role)
{
    return role == ROLE_APPLIER || role == ROLE_LEADER || role == ROLE_PRODUCER ||
           role == ROLE_SUPERVISOR || role == ROLE_ALERTER || role == ROLE_CONNECTION ||
           role == ROLE_CONNECTING;
}

struct control_lock *control_lock(struct control *control, enum control_role role, const char *name,
                                  int timeout_ms, struct error *err)
{
    const struct lock_request request = {roles[role].word, name, timeout_ms, is_resumable(role)};
    struct control_lock *lock = control->ops->lock(control, &request, err);
    if (!lock && err->kind == ERROR_HELD) {
        error_record_context(err, "%s %s already has %s", roles[role].object, name,
                             roles[role].rival);
        error_record_hint(err, "%s", roles[role].hint);
    } else if (!lock) {
        error_record_context(err, "%s %s: %s lock", roles[role].object, name, roles[role].word);
    }
    return lock;
}

void control_unlock(struct control_lock *lock)
{
    if (lock) {
        lock->release(lock);
    }
}

bool control_has_leases(const struct control *control)
{
    return control->ops->check_lease != NULL;
}

bool control_check_lease(struct control *control, struct error *err)
{
    return !control_has_leases(control) || control->ops->check_lease(control, err);
}

bool control_is_locked(struct control *control, enum control_role role, const char *name,
                       bool *locked, struct error *err)
{
    return control->ops->is_locked(control, roles[role].word, name, locked, err) ||
           error_wrap(err, "%s %s: %s lock", roles[role].object, name, roles[role].word);
}
