/* A connection to the control store. One thread at a time.
 *
 * A back end supplies three things: a write transaction serialized for each group, a lock that dies
 * with its owner, and a descriptor that wakes its reader. The queries are shared. */
#ifndef COORDINATOR_STORE_CONTROL_H
#define COORDINATOR_STORE_CONTROL_H

#include "db/sql.h"
#include "db/url.h"

struct control;
struct control_lock;

enum control_mode {
    CONTROL_READ,
    CONTROL_WRITE,
    CONTROL_CREATE,
};

/* `url` is as the user gave it. An older format is migrated; a newer one is refused untouched.
 * A missing store is ERROR_INPUT, unless it is to be created. */
struct control *control_open(const char *url, enum control_mode mode, struct error *err);

/* Whether there is a store to open. Changes nothing. */
bool control_exists(const struct url *url, bool *exists, struct error *err);

/* Another connection to the same store, for another thread. It may be called from that thread. */
struct control *control_open_again(const struct control *control, struct error *err);
void control_free(struct control *control);

const struct url *control_url(const struct control *control);
struct sql *control_sql(struct control *control);

/* Resolves a URL that the store holds. */
bool control_resolve(const struct control *control, const char *stored, struct url *url,
                     struct error *err);

/* The form in which to store a URL that a user gave, for control_resolve. The caller frees it. */
char *control_to_stored(const struct control *control, const char *given, struct error *err);

/* Starts a write that excludes every other on the group. */
bool control_begin(struct control *control, const char *group, enum sql_access access,
                   struct error *err);

/* Like sql_finish. If it commits and `wake` is set, the group's listeners are woken. */
bool control_finish(struct control *control, bool ok, bool wake, struct error *err);

/* Inside a write: also excludes every other that gives out a name, in whichever group. */
bool control_exclude_naming(struct control *control, struct error *err);

/* The time of day by the store's clock, so that hosts which disagree store and compare alike. */
int64_t control_now_us(struct control *control);

/* Readable after a wake, until control_clear_wake; -1 if there is none to be had. */
int control_wake_fd(struct control *control, const char *group);
/* The same, but not for the wakes that say only that the safe LSN has moved. A connection that has
 * asked for both may get either on either. */
int control_change_fd(struct control *control, const char *group);
void control_clear_wake(struct control *control);

/* Each role has one holder for each name. */
enum control_role {
    ROLE_APPLIER,    /* Of a queue. */
    ROLE_LEADER,     /* Of a group: the applier that writes its rounds. */
    ROLE_PRODUCER,   /* Of a queue. */
    ROLE_HOLDER,     /* Of a group: the command behind its hold. */
    ROLE_FAILOVER,   /* Of a group: failover, purgeq or reopen. */
    ROLE_SUPERVISOR, /* Of a group: run. */
    ROLE_LOADER,     /* Of a group: load. */
    ROLE_SETUP,      /* Of a group: whoever changes what it has at its source. */
    ROLE_REMOVER,    /* queue remove, for which run ends a group's captures or a queue's applier. */
    ROLE_ALERTER,    /* Of a group: the process that watches it for alert_url. */
    ROLE_CONNECTION, /* Of GROUP.N: one of the connections that max_connections allows. */
    ROLE_CONNECTING, /* Of a group: the agent that is next to get one. */
};

/* ERROR_HELD, naming the role, the object and the holder, if it is not had within `timeout_ms`. */
struct control_lock *control_lock(struct control *control, enum control_role role, const char *name,
                                  int timeout_ms, struct error *err);

/* Before or after control_free. NULL is ignored. */
void control_unlock(struct control_lock *lock);

/* Whether a process can lose its locks and live: by freezing, or being cut off from the store.
 *
 * Then, once the store answers again, a standing role (such as applier or producer) has its lock
 * back unless another has taken it. While a lock is lost for good and not yet unlocked, every use
 * of its connection fails: with ERROR_FENCED for a standing role, else ERROR_UNAVAILABLE. A
 * store that has been replaced is ERROR_FENCED too. */
bool control_has_leases(const struct control *control);

/* Fails as a statement now would for want of the connection or of a lock, without asking. */
bool control_check_lease(struct control *control, struct error *err);

/* Whether anyone, this process included, holds it now. */
bool control_is_locked(struct control *control, enum control_role role, const char *name,
                       bool *locked, struct error *err);

#endif
