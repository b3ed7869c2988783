/* Makes the objects of a source's schema at the target. */
#ifndef TARGET_POSTGRES_RESTORE_H
#define TARGET_POSTGRES_RESTORE_H

#include "base/map.h"
#include "base/sql.h"
#include "target/postgres/script.h"

/* Inside the caller's transaction, makes the objects whose addresses are keys of `required` and all
 * that they need, or fails. If `whole`, it also makes every other object that it can, and warns of
 * the rest. An object that exists already is left as it is. */
bool pg_restore(struct sql *db, const struct pg_script *script, const struct map *required,
                bool whole, struct error *err);

#endif
