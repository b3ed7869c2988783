/* Makes the objects of a source's schema at the target. */
#ifndef TARGETS_POSTGRES_RESTORE_H
#define TARGETS_POSTGRES_RESTORE_H

#include "base/map.h"
#include "db/sql.h"
#include "targets/postgres/restore_log.h"

/* Makes the objects whose addresses are keys of `required` and all that they need, or fails. If
 * `log->whole`, it also makes every other object that it can, and warns of the rest. An object that
 * exists already is left as it is. The caller begins the first transaction and ends the last. */
bool pg_restore(struct pg_restore_log *log, const struct pg_script *script,
                const struct map *required, struct error *err);

#endif
