/* Stands in for the control store's transactions, locks and reads. */
#include "tests/sim/control.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/source_state.h"
#include "tests/sim/promises.h"

#include <stdlib.h>

struct control_lock {
    const struct process *holder;
};

struct stored stored;
static struct stored before_write;
static struct stored flushed;
static enum sql_access write_access;
static struct control_lock locks[ROLE_CONNECTING + 1][MOST_QUEUES + 1];

static const char *const names[MOST_QUEUES] = {"0", "1", "2"};
static const struct route routes[MOST_QUEUES] = {{"*0", 0}, {"*1", 1}, {"*2", 2}};

void control_reset(size_t queue_count)
{
    struct settings settings = settings_default();
    settings.agents = 1 + sim_random(3);
    settings.batch_transactions = 1 + sim_random(4);
    settings.mode = sim_one_in(2) ? MODE_ATOMIC : MODE_RECEIVED;
    settings.commit_order = sim_one_in(4) ? COMMIT_SOURCE : COMMIT_ANY;
    stored = (struct stored){
        .group = {.name = GROUP,
                  .target = sim_one_in(4) ? "serial" : "parallel",
                  .generation = 1,
                  .settings = settings,
                  .routes = {routes, queue_count, names},
                  .applyupto_lsn = LSN_MAX,
                  .queue_count = queue_count},
    };
    for (size_t i = 0; i < queue_count; i++) {
        stored.queues[i] = (struct queue_state){names[i], names[i], .settings = settings};
    }
    stored.has_leases = sim_one_in(2);
    stored.is_spread = stored.has_leases && sim_one_in(2);
    stored.has_namesakes = stored.is_spread && sim_one_in(2);
    flushed = stored;
}

void control_lose_power(void)
{
    stored = flushed;
}

int control_index(const char *name)
{
    return text_equal(name, GROUP) ? -1 : name[0] - '0';
}

STAND_IN(control_has_leases);
bool sim_control_has_leases(const struct control *control)
{
    (void)control;
    return stored.has_leases;
}

STAND_IN(control_check_lease);
bool sim_control_check_lease(struct control *control, struct error *err)
{
    (void)control;
    const struct process *process = kernel_process();
    return !process->lapsed ||
           error_set(err, process->queue >= 0 ? ERROR_FENCED : ERROR_UNAVAILABLE, "lease lapsed");
}

STAND_IN(control_now_us);
int64_t sim_control_now_us(struct control *control)
{
    (void)control;
    return WALL_CLOCK_START_US + kernel_now_us();
}

bool control_call(struct error *err)
{
    return kernel_call(err) && sim_control_check_lease(NULL, err);
}

bool control_write_begin(enum sql_access access, struct error *err)
{
    if (!control_call(err)) {
        return false;
    }
    before_write = stored;
    write_access = access;
    return true;
}

bool control_write_end(bool ok, bool wake, struct error *err)
{
    if (!ok) {
        stored = before_write;
        return false;
    }
    if (write_access == SQL_WRITE) {
        flushed = stored;
        promises_note_change();
    }
    /* A wake is only a hint. */
    if (wake && !sim_one_in(50)) {
        kernel_raise(WAKE_CONTROL | WAKE_CHANGE, -1);
    }
    /* The answer can be lost too. */
    return write_access != SQL_WRITE || control_call(err);
}

STAND_IN(control_begin);
bool sim_control_begin(struct control *control, const char *group, enum sql_access access,
                       struct error *err)
{
    (void)control, (void)group;
    return control_write_begin(access, err);
}

STAND_IN(control_finish);
bool sim_control_finish(struct control *control, bool ok, bool wake, struct error *err)
{
    (void)control;
    return control_write_end(ok, wake, err);
}

STAND_IN(control_wake_fd);
int sim_control_wake_fd(struct control *control, const char *group)
{
    (void)control, (void)group;
    return WAKE_CONTROL;
}

STAND_IN(control_change_fd);
int sim_control_change_fd(struct control *control, const char *group)
{
    (void)control, (void)group;
    return WAKE_CHANGE;
}

STAND_IN(control_clear_wake);
void sim_control_clear_wake(struct control *control)
{
    (void)control;
    kernel_process()->wakes &= ~(WAKE_CONTROL | WAKE_CHANGE);
}

STAND_IN(control_resolve);
bool sim_control_resolve(const struct control *control, const char *text, struct url *url,
                         struct error *err)
{
    (void)control, (void)err;
    *url = (struct url){.scheme = text_equal(text, "parallel") ? &url_postgres : &url_sqlite};
    url->location = mem_strdup(".");
    return true;
}

static struct control_lock *lock_of(enum control_role role, const char *name)
{
    return &locks[role][control_index(name) + 1];
}

STAND_IN(control_lock);
struct control_lock *sim_control_lock(struct control *control, enum control_role role,
                                      const char *name, int timeout_ms, struct error *err)
{
    (void)control;
    struct control_lock *lock = lock_of(role, name);
    int64_t deadline_us = kernel_now_us() + timeout_ms * US_PER_MS;
    while (control_call(err)) {
        if (lock->holder == NULL) {
            lock->holder = kernel_process();
            return lock;
        }
        if (kernel_now_us() > deadline_us) {
            error_record(err, ERROR_HELD, "the lock is held");
            break;
        }
        kernel_wait(WAKE_STOP, 20 * US_PER_MS);
    }
    return NULL;
}

STAND_IN(control_unlock);
void sim_control_unlock(struct control_lock *lock)
{
    if (lock != NULL && lock->holder == kernel_process()) {
        lock->holder = NULL;
    }
}

bool control_release_locks(const struct process *process)
{
    bool had_one = false;
    for (size_t role = 0; role < COUNT_OF(locks); role++) {
        for (size_t i = 0; i < COUNT_OF(locks[role]); i++) {
            if (locks[role][i].holder == process) {
                locks[role][i].holder = NULL;
                had_one = true;
            }
        }
    }
    return had_one;
}

STAND_IN(control_is_locked);
bool sim_control_is_locked(struct control *control, enum control_role role, const char *name,
                           bool *locked, struct error *err)
{
    (void)control;
    bool ok = control_call(err);
    *locked = lock_of(role, name)->holder != NULL;
    return ok;
}

STAND_IN(group_state_refresh);
bool sim_group_state_refresh(struct control *control, struct group_state **view, struct error *err)
{
    (void)control;
    /* The rows are read at once, and are stale by as long as the answer takes. */
    struct stored read = stored;
    if (lock_of(ROLE_HOLDER, GROUP)->holder == NULL) {
        read.group.hold = HOLD_NONE;
    }
    bool is_heard = sim_control_check_lease(control, err);
    if (!kernel_call(err) || !is_heard) {
        return false;
    }
    if (read.group.generation != stored.group.generation) {
        sim_count(EVENT_stale_read);
    }
    struct stored *copy = (struct stored *)*view;
    *copy = read;
    copy->group.queues = copy->queues;
    return true;
}

STAND_IN(group_state_load);
struct group_state *sim_group_state_load(struct control *control, const char *name,
                                         struct error *err)
{
    (void)name;
    struct group_state *view = mem_alloc(sizeof(struct stored));
    if (!sim_group_state_refresh(control, &view, err)) {
        free(view);
        return NULL;
    }
    return view;
}

/* No stand-in looks inside a connection. */
STAND_IN(control_open_again);
struct control *sim_control_open_again(const struct control *control, struct error *err)
{
    (void)control;
    return kernel_call(err) ? (struct control *)&stored : NULL;
}

STAND_IN(control_free);
void sim_control_free(struct control *control)
{
    (void)control;
}

STAND_IN(group_state_load_group);
struct group_state *sim_group_state_load_group(struct control *control, const char *group,
                                               struct error *err)
{
    return sim_group_state_load(control, group, err);
}

STAND_IN(group_state_free);
void sim_group_state_free(struct group_state *view)
{
    free(view);
}

/* The group has no live source, and so no copies. */
STAND_IN(source_state_read);
bool sim_source_state_read(struct control *control, const char *group, struct source_state *state,
                           struct error *err)
{
    (void)control, (void)group, (void)err;
    *state = (struct source_state){0};
    return true;
}
