#include "coordinator/sqlite/role_file.h"

#include "base/lock.h"
#include "base/mem.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct role_file {
    struct control_lock base;
    struct lock *lock;
    char *path;
    struct role_file *next;
};

/* The roles of this process, which lock_holder does not report. */
static struct role_file *held;
static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;

static void release(struct control_lock *lock)
{
    struct role_file *role = (struct role_file *)lock;
    pthread_mutex_lock(&held_mutex);
    struct role_file **link = &held;
    while (*link != role) {
        link = &(*link)->next;
    }
    *link = role->next;
    pthread_mutex_unlock(&held_mutex);

    lock_release(role->lock);
    lock_close(role->lock);
    free(role->path);
    free(role);
}

struct control_lock *role_file_lock(const char *path, int timeout_ms, struct error *err)
{
    struct lock *lock = lock_open(path, err);
    if (!lock) {
        return NULL;
    }
    if (!lock_acquire(lock, timeout_ms, err)) {
        lock_close(lock);
        return NULL;
    }
    struct role_file *role = mem_alloc(sizeof(*role));
    pthread_mutex_lock(&held_mutex);
    *role = (struct role_file){{release}, lock, mem_strdup(path), held};
    held = role;
    pthread_mutex_unlock(&held_mutex);
    return &role->base;
}

static bool is_held_here(const char *path)
{
    bool found = false;
    pthread_mutex_lock(&held_mutex);
    for (const struct role_file *role = held; role && !found; role = role->next) {
        found = text_equal(role->path, path);
    }
    pthread_mutex_unlock(&held_mutex);
    return found;
}

bool role_file_is_locked(const char *path, bool *locked, struct error *err)
{
    *locked = is_held_here(path);
    if (*locked || (access(path, F_OK) != 0 && (errno == ENOENT || errno == ENAMETOOLONG))) {
        return true;
    }
    struct lock *lock = lock_open(path, err);
    if (!lock) {
        return false;
    }
    *locked = lock_holder(lock) != 0;
    lock_close(lock);
    return true;
}
