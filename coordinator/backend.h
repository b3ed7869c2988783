/* What a back end of the control store supplies. Private to this folder. */
#ifndef COORDINATOR_BACKEND_H
#define COORDINATOR_BACKEND_H

#include "coordinator/query.h"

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

struct control_ops {
    /* Fills in `ops`, `db`, `url` and `base_dir`, without looking at the stored format. */
    struct control *(*connect)(const struct url *url, enum control_mode mode, struct error *err);
    /* Frees what the back end added to the connection, but not `struct control` itself. */
    void (*disconnect)(struct control *control);

    bool (*begin)(struct control *control, const char *group, enum sql_access access,
                  struct error *err);

    void (*wake)(struct control *control, const char *group);
    int (*wake_fd)(struct control *control, const char *group);
    void (*clear_wake)(struct control *control);

    /* `role` is a word such as "applier". */
    struct control_lock *(*lock)(struct control *control, const char *role, const char *name,
                                 int timeout_ms, struct error *err);
    bool (*is_locked)(struct control *control, const char *role, const char *name, bool *locked,
                      struct error *err);

    /* Runs a user's statement, refusing any that could change something. */
    bool (*query)(struct control *control, const char *text, struct query_result *result,
                  struct error *err);
};

extern const struct control_ops control_sqlite_ops;

/* Sets the error for a place that holds no control store, and returns false. */
bool control_missing(const struct url *url, struct error *err);

#endif
