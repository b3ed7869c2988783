/* The unique indexes that each table had when it was found that keys can order its changes.
 *
 * The connections of one applier share it, from their own threads. Each commit is checked against
 * it, so that nothing is committed out of order on the strength of a description that no longer
 * holds. Every function but the first takes NULL, and then does nothing. */
#ifndef TARGETS_ORDERING_BASIS_H
#define TARGETS_ORDERING_BASIS_H

#include "base/error.h"

#include <stdint.h>

struct ordering_basis;

struct ordering_basis *ordering_basis_new(void);
void ordering_basis_free(struct ordering_basis *basis);

/* For when all that was scheduled under the descriptions is given up. */
void ordering_basis_clear(struct ordering_basis *basis);

/* `indexes` is any number that changes with them. A table's first note stands. */
void ordering_basis_note(struct ordering_basis *basis, const char *table, int64_t indexes);

/* ERROR_FENCED if the table was noted, and now has other indexes or a trigger that fires. */
bool ordering_basis_check(struct ordering_basis *basis, const char *table, int64_t indexes,
                          bool has_trigger, struct error *err);

#endif
