/* Making a PostgreSQL target's large objects equal to its source's. */
#ifndef TARGETS_LARGE_OBJECTS_H
#define TARGETS_LARGE_OBJECTS_H

#include "db/sql.h"
#include "message/object_list.h"
#include "targets/target.h"

/* Among the copies of tables, the name under which theirs is recorded. */
#define LARGE_OBJECTS_COPY "pg_catalog.pg_largeobject"

struct large_object_copy {
    const struct url *source;
    const struct object_list *ignored;
    bool may_replace; /* If not, one that the target alone has, or has otherwise, is ERROR_INPUT. */
    /* Commits each of its transactions on `db`, or rolls it back and fails. */
    bool (*commit)(void *context, struct sql *db, struct error *err);
    void *context;
};

/* Compares them all with one snapshot of the source, and writes those that differ under their OIDs,
 * with owners, grants and comments. It commits as it goes. *changed counts them. */
bool target_copy_large_objects(struct target *target, const struct large_object_copy *copy,
                               int64_t *changed, struct error *err);

/* Records that they may hold changes up to `lsn`, so that no failover is consistent below it. */
bool target_record_large_objects(struct target *target, lsn_t lsn, struct error *err);

#endif
