/* The stored format of each kind of store, and the way from any earlier version to this one.
 *
 * schema/DIALECT/STORE/NNN_name.sql are the steps, embedded at build time. A released step is never
 * edited. The table lockstep_format has a row for each store in a database, with its version. */
#ifndef SCHEMA_MIGRATE_H
#define SCHEMA_MIGRATE_H

#include "db/sql.h"

enum schema_store {
    SCHEMA_CONTROL,
    SCHEMA_QUEUE,
    SCHEMA_TARGET,   /* Our tables inside the user's target. */
    SCHEMA_RECEIVER, /* What a target that is no database keeps besides those. Only in SQLite. */
};

enum schema_state {
    SCHEMA_ABSENT,
    SCHEMA_OLDER,
    SCHEMA_CURRENT,
};

/* Only reads. A newer format is ERROR_INPUT, as is a SQLite file that holds something else where a
 * control store or a queue should be. */
bool schema_inspect(struct sql *db, enum schema_store store, enum schema_state *state,
                    struct error *err);

/* Inspects, then runs the missing steps in one durable transaction of its own, having switched a
 * SQLite file to write-ahead logging. Safe against another process doing the same. */
bool schema_migrate(struct sql *db, enum schema_store store, struct error *err);

/* The same, with a last step in that transaction for what SQL cannot do. It must be harmless on a
 * store of any version. */
bool schema_migrate_then(struct sql *db, enum schema_store store,
                         bool (*last_step)(void *context, struct error *err), void *context,
                         struct error *err);

#endif
