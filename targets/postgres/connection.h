/* A connection to a PostgreSQL target, as the files of this back end share it.
 *
 * Unless it is read-only, its session is a replica's (no triggers, no foreign keys), its commits
 * are durable, and schema lockstep is current. Outside target_begin ... target_commit the pipeline
 * is closed, and `base.db` is free for any use; target_rollback ends whatever was begun on it,
 * except a COPY. */
#ifndef TARGETS_POSTGRES_CONNECTION_H
#define TARGETS_POSTGRES_CONNECTION_H

#include "base/buf.h"
#include "message/schema_change.h"
#include "targets/postgres/pipeline.h"
#include "targets/stored.h"

#define NO_PRIVILEGE_SQLSTATE "42501"

/* A role whose sessions start as replicas needs no right to set that. */
#define PG_BECOME_REPLICA(is_local)                                                                \
    "SELECT set_config('session_replication_role', 'replica', " is_local ")"                       \
    " WHERE current_setting('session_replication_role') <> 'replica';"

struct pg_target {
    struct target base;
    struct url url;
    int lock_timeout_ms;
    struct postgres_cancel *cancel; /* Unlike the connection, it may be used from any thread. */
    struct pg_pipeline *pipeline;
    struct pg_plans *plans;
    struct pg_load *load; /* The open copy of a table; or NULL. */
    struct buf suspended; /* Adds the constraints that the open transaction has dropped. */
    bool has_replayed;    /* The open transaction has changed the schema. */
    bool has_made_type;
    struct buf unchecked; /* See pg_deferred_postpone. */
    int64_t merged_us;    /* When a queue's turn to have its progress merged last fell due. */
    size_t merge_turns;   /* How many have been taken. */
};

static inline struct pg_target *pg_target_of(struct target *target)
{
    return (struct pg_target *)target;
}

/* The operations, by the file that has them. */

/* apply_all.c */
bool pg_target_apply_all(struct target *target, const struct change *changes, size_t count,
                         struct error *err);

/* apply.c */
bool pg_target_apply(struct target *target, const struct change *change,
                     enum target_conflict *conflict, struct error *err);
bool pg_target_force(struct target *target, const struct change *change,
                     enum target_conflict conflict, bool *whole, struct error *err);

/* replay.c */
bool pg_target_replay(struct target *target, const struct schema_change *change, struct error *err);

/* transaction.c */
/* Once for each connection that writes. */
bool pg_target_prepare_transactions(struct sql *db, struct error *err);
bool pg_target_begin(struct target *target, struct error *err);
bool pg_target_commit(struct target *target, const struct round_step *steps, struct error *err);
bool pg_target_exclude(struct target *target, const char *queue, struct error *err);

/* view.c */
bool pg_view_begin(struct target *target, const struct routes *routes, struct error *err);
char *pg_view_share(struct target *target, const char *folder, struct error *err);

/* sequence_carry.c */
bool pg_target_carry_sequence(struct target *target, const struct sequence_value *value,
                              bool rehearse, bool *exists, struct error *err);

/* promotion.c */
bool pg_target_promote(struct target *target, const struct promotion_request *request,
                       struct arena *arena, struct promotion *promotion, struct error *err);

/* check.c */
void pg_target_check(struct target *target, const struct target_demands *demands,
                     struct checklist *list);

/* large_objects.c */
bool pg_copy_large_objects(struct target *target, const struct large_object_copy *copy,
                           int64_t *changed, struct error *err);

/* ordering.c */
bool pg_ordering(struct target *target, const struct table *table, struct ordering *ordering,
                 struct error *err);

/* partition.c */
bool pg_target_empty_partition(struct target *target, const struct change *change, bool *is_done,
                               struct error *err);

/* promotion_check.c */
bool pg_target_check_promotion(struct target *target, const struct routes *routes,
                               const struct facts *samples, struct error *err);

#endif
