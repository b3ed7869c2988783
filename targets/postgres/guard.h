/* Statements that fail a transaction, with ERROR_HELD, if a table is no longer as its layout says.
 */
#ifndef TARGETS_POSTGRES_GUARD_H
#define TARGETS_POSTGRES_GUARD_H

#include "base/buf.h"
#include "targets/postgres/layout.h"

/* Locks the table, and compares its fingerprint. */
void pg_guard_write(struct buf *out, const struct pg_layout *layout);

/* Compares the unique indexes and firing triggers of its partitions, which the fingerprint lacks.
 */
void pg_guard_write_for_partitions(struct buf *out, const struct pg_layout *layout);

#endif
