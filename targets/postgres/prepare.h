/* Readies a table to take the source's rows: see triggers.h, search_path.h and not_valid.h. */
#ifndef TARGETS_POSTGRES_PREPARE_H
#define TARGETS_POSTGRES_PREPARE_H

#include "targets/postgres/connection.h"
#include "targets/postgres/layout.h"

/* Inside a queue's transaction, with the pipeline closed. Gives the layout as it is afterwards.
 * Suspending a constraint locks readers out, so that is done only for a repair, or if `careful`. */
bool pg_prepare_to_apply(struct pg_target *connection, const char *table, bool careful,
                         struct arena *arena, struct pg_layout *layout, struct error *err);

/* Begins the transaction of a table's copy, and does the same. */
bool pg_prepare_to_load(struct pg_target *connection, const char *table, struct arena *arena,
                        struct pg_layout *layout, struct error *err);

/* Before a statement of the source, with the pipeline closed: undoes all of that for every table,
 * since the statement may name, copy or rename anything. Later writes ready their tables again. */
bool pg_prepare_to_replay(struct pg_target *connection, struct error *err);

/* Before the commit of any of them: adds the suspended constraints again. */
bool pg_prepare_finish(struct pg_target *connection, struct error *err);

/* Undoes what outlasts those transactions. */
bool pg_prepare_undo(struct target *target, struct error *err);

#endif
