/* The LSN at which each table was copied from the source. It is stored in the target, in the same
 * transaction as the rows, and belongs to the group: a table can move between queues. */
#ifndef TARGETS_COPIES_H
#define TARGETS_COPIES_H

#include "message/table_copies.h"
#include "targets/target.h"

/* Leaves `copies` empty if it fails. */
bool target_read_copies(struct target *target, struct table_copies *copies, struct error *err);

/* Durably records a copy that is not of a table's rows, such as SCHEMA_COPY. */
bool target_record_copy(struct target *target, const char *name, lsn_t lsn, struct error *err);

/* Durably forgets that a table was copied. Its rows stay. */
bool target_forget_copy(struct target *target, const char *table, struct error *err);

/* Whether the table's copy has been forgotten, as a load does first, and none made since. */
bool target_awaits_copy(struct target *target, const char *table, bool *awaits, struct error *err);

/* First in a round that carries the barrier `lsn`: records it as SCHEMA_COPY. The other records
 * then follow the tables that the round's schema changes create, rename and drop. */
bool target_begin_barrier(struct target *target, lsn_t lsn, struct error *err);

#endif
