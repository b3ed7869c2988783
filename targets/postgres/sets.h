/* Writes many changes of one shape at once: a statement that takes an array for each column.
 * Whatever goes wrong, the server fails the transaction, so no result needs waiting for. */
#ifndef TARGETS_POSTGRES_SETS_H
#define TARGETS_POSTGRES_SETS_H

#include "targets/postgres/plan.h"

/* Whether changes of the plan's shape can go as a set. */
bool pg_sets_suit(const struct pg_plan *plan, enum change_op op);

/* Sends the first of the steps, which are regular, of one round and of the plan's shape, and says
 * how many. That is 0 if the very first has a value that must go in a statement of its own. */
bool pg_sets_send(struct pg_target *connection, struct pg_plan *plan, const struct fold_step *steps,
                  size_t count, size_t *sent, struct error *err);

/* Fails unless the column could have held each of the values. */
bool pg_sets_vet(struct pg_target *connection, struct pg_plan *plan, size_t column,
                 const struct fold_dropped *values, struct error *err);

#endif
