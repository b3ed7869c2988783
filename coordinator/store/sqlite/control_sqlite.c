/* A control store in a SQLite file. Role locks and each topic's wakeup are files in the folder
 * PATH.locks. They are never deleted: a process that had opened the old file and one that made a
 * new one could both hold the role. */
#include "base/file_wakeup.h"
#include "base/lock.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "coordinator/store/backend.h"
#include "coordinator/store/sqlite/read_only.h"
#include "db/sqlite.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Writes here are short. One that keeps the file for this long belongs to a frozen process. */
enum {
    WRITE_TIMEOUT_MS = 10000
};

/* Publishes are not flushed until a checkpoint. At SQLite's default that writes 4 MB at once, and
 * the queues' flushes wait behind it. */
static const char connection_pragmas[] =
    "PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 200";

struct topic_wakeup {
    char *topic;
    struct file_wakeup *wakeup;
    bool listening;
};

struct sqlite_control {
    struct control base;
    char *folder;
    struct topic_wakeup *wakeups;
    size_t wakeup_count;
    size_t wakeup_capacity;
};

struct file_lock {
    struct control_lock base;
    struct lock *lock;
};

static struct sqlite_control *own(struct control *control)
{
    return (struct sqlite_control *)control;
}

static struct sql *open_file(const struct url *url, enum control_mode mode, struct error *err)
{
    if (mode != CONTROL_CREATE && access(url->location, F_OK) != 0 && errno == ENOENT) {
        control_missing(url, err);
        return NULL;
    }
    if (mode == CONTROL_CREATE && !path_create_private(url->location, err)) {
        return NULL;
    }
    struct sql *db =
        sqlite_open(url->location, mode == CONTROL_READ ? SQLITE_MODE_READ : SQLITE_MODE_WRITE,
                    WRITE_TIMEOUT_MS, err);
    /* The first to open the file may find a commit whose writer was killed before it could sync.
     * Acting on a change that a power loss could still undo might misroute a table. */
    if (db && (!sql_script(db, connection_pragmas, err) ||
               (mode != CONTROL_READ && !sqlite_sync(db, err)))) {
        sql_close(db);
        return NULL;
    }
    return db;
}

static struct control *connect_file(const struct url *url, enum control_mode mode,
                                    struct error *err)
{
    struct sql *db = open_file(url, mode, err);
    if (!db) {
        return NULL;
    }
    /* Every spelling of the path must lead to the same locks, queues and target. */
    char *path = realpath(url->location, NULL);
    if (!path) {
        error_record_errno(err, "cannot resolve %s", url->display);
        sql_close(db);
        return NULL;
    }

    struct sqlite_control *self = mem_zeroed(1, sizeof(*self));
    self->base = (struct control){
        .ops = &control_sqlite_ops,
        .db = db,
        .url = {.scheme = url->scheme, .location = path, .display = mem_strdup(url->display)},
        .base_dir = path_parent(path),
    };
    self->folder = mem_format("%s.locks", path);
    return &self->base;
}

static void disconnect_file(struct control *control)
{
    struct sqlite_control *self = own(control);
    for (size_t i = 0; i < self->wakeup_count; i++) {
        file_wakeup_close(self->wakeups[i].wakeup);
        free(self->wakeups[i].topic);
    }
    free(self->wakeups);
    free(self->folder);
}

/* SQLite has one writer for the whole file, so for each group too. */
static bool begin(struct control *control, const char *group, enum sql_access access,
                  struct error *err)
{
    (void)group;
    return sql_begin(control->db, access, err);
}

/* A name that no group or queue can have may come from a user, and stays inside the folder. */
static char *file_path(const struct sqlite_control *self, const char *kind, const char *name)
{
    char *path = mem_format("%s/%s-%s", self->folder, kind, name);
    for (char *c = path + strlen(self->folder) + 1; *c; c++) {
        if (*c == '/') {
            *c = '%';
        }
    }
    return path;
}

static bool make_folder(const struct sqlite_control *self)
{
    return mkdir(self->folder, 0777) == 0 || errno == EEXIST;
}

static struct topic_wakeup *wakeup_of(struct sqlite_control *self, const char *topic)
{
    for (size_t i = 0; i < self->wakeup_count; i++) {
        if (text_equal(self->wakeups[i].topic, topic)) {
            return &self->wakeups[i];
        }
    }
    (void)make_folder(self); /* Without it no wakeup comes, and listeners poll. */
    char *path = file_path(self, "bell", topic);
    self->wakeups = mem_grow(self->wakeups, &self->wakeup_capacity, self->wakeup_count + 1,
                             sizeof(*self->wakeups));
    self->wakeups[self->wakeup_count] =
        (struct topic_wakeup){mem_strdup(topic), file_wakeup_open(path), false};
    free(path);
    return &self->wakeups[self->wakeup_count++];
}

static bool commit_and_wake(struct control *control, const char *const *topics, size_t count,
                            struct error *err)
{
    if (!sql_commit(control->db, err)) {
        return false;
    }
    /* A crash here loses only the wake: listeners also poll. */
    for (size_t i = 0; i < count; i++) {
        file_wakeup_ring(wakeup_of(own(control), topics[i])->wakeup);
    }
    return true;
}

static int wake_fd(struct control *control, const char *topic)
{
    struct topic_wakeup *entry = wakeup_of(own(control), topic);
    entry->listening = true;
    return file_wakeup_fd(entry->wakeup);
}

static void clear_wake(struct control *control)
{
    struct sqlite_control *self = own(control);
    for (size_t i = 0; i < self->wakeup_count; i++) {
        if (self->wakeups[i].listening) {
            file_wakeup_clear(self->wakeups[i].wakeup);
        }
    }
}

static void release_role(struct control_lock *lock)
{
    struct file_lock *held = (struct file_lock *)lock;
    lock_close(held->lock);
    free(held);
}

static struct control_lock *lock_role(struct control *control, const struct lock_request *request,
                                      struct error *err)
{
    struct sqlite_control *self = own(control);
    if (!make_folder(self)) {
        error_record_errno(err, "cannot create %s", self->folder);
        return NULL;
    }
    char *path = file_path(self, request->role, request->name);
    struct lock *lock = lock_open(path, err);
    free(path);
    if (!lock || !lock_acquire(lock, request->timeout_ms, err)) {
        lock_close(lock);
        return NULL;
    }
    struct file_lock *held = mem_alloc(sizeof(*held));
    *held = (struct file_lock){{release_role}, lock};
    return &held->base;
}

static bool role_is_locked(struct control *control, const char *role, const char *name,
                           bool *locked, struct error *err)
{
    char *path = file_path(own(control), role, name);
    /* Looking must create nothing. */
    bool never_held = access(path, F_OK) != 0 && errno == ENOENT;
    struct lock *lock = never_held ? NULL : lock_open(path, err);
    bool ok = never_held || lock;
    *locked = lock && lock_holder(lock) != 0;
    lock_close(lock);
    free(path);
    return ok;
}

/* The log holds pages of the file. SQLite gives the next one the file's own mode. */
static bool make_private(struct control *control, struct error *err)
{
    char *log = mem_format("%s-wal", control->url.location);
    bool ok = path_make_private(control->url.location, err) && path_make_private(log, err);
    free(log);
    return ok || error_hint(err, "a password would be readable by others; run this as the file's "
                                 "owner, or give the URL as env:NAME or file:PATH");
}

const struct control_ops control_sqlite_ops = {
    .connect = connect_file,
    .disconnect = disconnect_file,
    .begin = begin,
    .commit_and_wake = commit_and_wake,
    .wake_fd = wake_fd,
    .clear_wake = clear_wake,
    .lock = lock_role,
    .is_locked = role_is_locked,
    .make_private = make_private,
    .query = read_only_query,
};
