/* What a target back end supplies, and the progress queries that every dialect shares. Each
 * operation keeps the contract of its namesake in target.h. */
#ifndef TARGET_BACKEND_H
#define TARGET_BACKEND_H

#include "base/sql.h"
#include "target/target.h"

/* The first member of a back end's own handle. The back end owns `db`; target.c, the rest. */
struct target {
    const struct target_ops *ops;
    struct sql *db;
    char *group;
    char *queue; /* Of the open transaction; NULL between transactions. */
    bool read_only;
};

struct target_ops {
    bool parallel;
    /* Unless read-only, also brings our own tables up to date. */
    struct target *(*open)(const struct url *url, const struct target_options *options,
                           struct error *err);
    void (*close)(struct target *target);
    bool (*begin)(struct target *target, int64_t epoch, struct error *err);
    bool (*apply_all)(struct target *target, const struct change *changes, size_t count,
                      struct error *err);
    bool (*apply)(struct target *target, const struct change *change,
                  enum target_conflict *conflict, struct error *err);
    bool (*force)(struct target *target, const struct change *change, enum target_conflict conflict,
                  bool *whole, struct error *err);
    bool (*commit)(struct target *target, const struct progress *step, struct error *err);
    void (*rollback)(struct target *target);
};

extern const struct target_ops sqlite_target_ops;

/* For use inside the transaction of `target->queue`, which must keep other writers from that
 * queue's progress until it ends. */

/* ERROR_FENCED unless `epoch` is the queue's. */
bool target_check_epoch(struct target *target, int64_t epoch, struct error *err);
bool target_store_step(struct target *target, const struct progress *step, struct error *err);

#endif
