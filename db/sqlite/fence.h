/* A fence is triggers that refuse every write. A target's connection runs no triggers. */
#ifndef DB_SQLITE_FENCE_H
#define DB_SQLITE_FENCE_H

#include "db/sql.h"

/* Each lists statements: those that raise the fence, and those that lift it. */
extern const char sqlite_fence_creates_query[];
extern const char sqlite_fence_drops_query[];

/* In a write transaction: lifts it, if the file has one. */
bool sqlite_fence_lift(struct sql *db, bool *was_raised, struct error *err);
bool sqlite_fence_raise(struct sql *db, struct error *err);

#endif
