/* A SQLite file as the target: what the files of this back end share. */
#ifndef TARGET_SQLITE_CONNECTION_H
#define TARGET_SQLITE_CONNECTION_H

#include "target/backend.h"
#include "target/sqlite/plan.h"

struct sqlite_target {
    struct target base;
    struct plan_cache plans;
    int64_t schema_version; /* That the plans were made for. */
    struct buf scratch;     /* For the value being converted. */
};

static inline struct sqlite_target *sqlite_target_of(struct target *target)
{
    return (struct sqlite_target *)target;
}

/* apply.c */

bool sqlite_target_apply_all(struct target *target, const struct change *changes, size_t count,
                             struct error *err);
bool sqlite_target_apply(struct target *target, const struct change *change,
                         enum target_conflict *conflict, struct error *err);
bool sqlite_target_force(struct target *target, const struct change *change,
                         enum target_conflict conflict, bool *whole, struct error *err);

#endif
