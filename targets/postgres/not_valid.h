/* Lets in rows that are older than a NOT VALID constraint of their table or of a domain.
 *
 * The source never checked those, but the target checks whatever is written. So the constraints are
 * dropped before the rows and added again after them, within one transaction: no other session sees
 * them missing, and a crash leaves them as they were. */
#ifndef TARGETS_POSTGRES_NOT_VALID_H
#define TARGETS_POSTGRES_NOT_VALID_H

#include "base/buf.h"
#include "db/sql.h"

/* Inside a write: drops those that bear on a table and are ours to alter. Adds to `restore` the
 * statements that must run before the commit. With `patient`, it waits without limit for another
 * transaction that has done the same to one of them. */
bool pg_not_valid_suspend(struct sql *db, int64_t table_oid, bool patient, struct buf *restore,
                          struct error *err);

#endif
