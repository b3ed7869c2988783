/* What a back end of the control store supplies. Private to this folder. */
#ifndef COORDINATOR_STORE_BACKEND_H
#define COORDINATOR_STORE_BACKEND_H

#include "coordinator/store/publish.h"
#include "coordinator/store/query.h"

/* The first member of a back end's connection. */
struct control {
    const struct control_ops *ops;
    struct sql *db;
    struct url url;
    char *base_dir; /* Where stored relative paths start; NULL if they are stored absolute. */
    enum control_mode mode;
    char *writing_group; /* Of the latest control_begin. */
};

/* The first member of a back end's lock. */
struct control_lock {
    void (*release)(struct control_lock *lock);
};

struct lock_request {
    const char *role; /* A word such as "applier". */
    const char *name;
    int timeout_ms;
    bool resumable; /* After a lease has lapsed it is taken again, if it is free. */
};

struct control_ops {
    /* Fills in `ops`, `db`, `url` and `base_dir`, without looking at the stored format. */
    struct control *(*connect)(const struct url *url, enum control_mode mode, struct error *err);
    /* Frees what the back end added to the connection, but not `struct control` itself. */
    void (*disconnect)(struct control *control);

    bool (*begin)(struct control *control, const char *group, enum sql_access access,
                  struct error *err);
    /* NULL if a write excludes every other anyway. */
    bool (*exclude_naming)(struct control *control, struct error *err);

    /* Like sql_commit, and wakes those who have asked wake_fd for one of `topics`. */
    bool (*commit_and_wake)(struct control *control, const char *const *topics, size_t count,
                            struct error *err);
    /* publish_position by a faster way than the shared queries; NULL if there is none. */
    bool (*publish)(struct control *control, const struct publisher *publisher,
                    const struct queue_position *position, bool *claimed, struct error *err);
    bool (*publish_round)(struct control *control, const struct publisher *leader,
                          const struct round_position *position, bool *claimed, struct error *err);
    int (*wake_fd)(struct control *control, const char *topic);
    void (*clear_wake)(struct control *control);

    struct control_lock *(*lock)(struct control *control, const struct lock_request *request,
                                 struct error *err);
    bool (*is_locked)(struct control *control, const char *role, const char *name, bool *locked,
                      struct error *err);
    /* NULL if a lock lasts as long as its process. */
    bool (*check_lease)(struct control *control, struct error *err);

    /* What the store shares with its standbys alone, for the caller to free; NULL if it has none.
     */
    bool (*identify)(struct control *control, char **identity, struct error *err);

    /* NULL if the store's clock is this host's. */
    int64_t (*now_us)(struct control *control);

    /* Keeps other local users from reading the store; NULL if a server guards it. */
    bool (*make_private)(struct control *control, struct error *err);

    /* Runs a user's statement, refusing any that could change something. */
    bool (*query)(struct control *control, const char *text, struct query_result *result,
                  struct error *err);
};

extern const struct control_ops control_sqlite_ops;
extern const struct control_ops control_postgres_ops;

/* control_finish for a write that only moves a published LSN, which control_change_fd ignores. */
bool control_finish_publish(struct control *control, bool ok, bool wake, struct error *err);

/* Sets the error for a place that holds no control store, and returns false. */
bool control_missing(const struct url *url, struct error *err);

#endif
