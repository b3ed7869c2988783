/* Keeps a load or a verification to one schema of the source. Where schema changes are replicated,
 * a schema that was read after a snapshot may hold changes that would then be replayed on it. */
#ifndef CAPTURE_SCHEMA_GUARD_H
#define CAPTURE_SCHEMA_GUARD_H

#include "coordinator/store/group_state.h"
#include "sources/source.h"
#include "targets/target.h"

struct schema_guard {
    struct control *control;
    struct source *source;
    const char *group;
    bool is_logged; /* The source logs its schema changes. If not, nothing is guarded. */
    int64_t stamp;
};

/* The caller fills in the first three members. Call it before taking the snapshot. */
bool schema_guard_begin(struct schema_guard *guard, struct error *err);

/* ERROR_UNAVAILABLE if the source's schema has changed since. */
bool schema_guard_check(const struct schema_guard *guard, struct error *err);

/* Whether the target may still lack a change that the guarded schema has. */
bool schema_guard_is_ahead(const struct schema_guard *guard, const struct group_state *group,
                           struct target *target, bool *is_ahead, struct error *err);

/* Stores that a target which has passed `lsn` has the guarded schema. */
bool schema_guard_vouch(const struct schema_guard *guard, lsn_t lsn, struct error *err);

/* As target_create_tables, from the guarded schema or not at all. */
bool schema_guard_create_tables(struct schema_guard *guard, struct target *target,
                                const struct url *source, const struct definitions *tables,
                                struct error *err);

/* For a target that begins with the guarded schema, before any of `tables` is copied from the
 * snapshot at `lsn`: nothing from at or below that is applied any more. */
bool schema_guard_begin_target(const struct schema_guard *guard, struct target *target,
                               const struct definitions *tables, lsn_t lsn, struct error *err);

#endif
