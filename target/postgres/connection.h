/* A connection to a PostgreSQL target, as the files of this back end share it.
 *
 * Unless it is read-only, its session is a replica's (no triggers, no foreign keys), its commits
 * are durable, and schema lockstep is current. Outside target_begin ... target_commit the pipeline
 * is closed, and `base.db` is free for any use; target_rollback ends whatever was begun on it,
 * except a COPY. */
#ifndef TARGET_POSTGRES_CONNECTION_H
#define TARGET_POSTGRES_CONNECTION_H

#include "target/backend.h"
#include "target/postgres/pipeline.h"

struct pg_target {
    struct target base;
    struct url url;
    int lock_timeout_ms;
    struct pg_pipeline *pipeline;
    struct pg_plans *plans;
    struct pg_load *load; /* The open copy of a table; or NULL. */
    bool careful;         /* The open transaction has used target_apply. */
};

static inline struct pg_target *pg_target_of(struct target *target)
{
    return (struct pg_target *)target;
}

#endif
