/* The simulated target. */
#ifndef TESTS_SIM_TARGET_H
#define TESTS_SIM_TARGET_H

#include "targets/target.h"

/* A set of the source's changes, a bit for each. */
typedef uint64_t changes_t;

void target_reset(void);

/* What the tables hold. */
changes_t target_rows(void);

/* What they held when this connection began its view. */
changes_t target_rows_in_view(const struct target *target);

/* Refuses this change of the source, as for a missing column; with -1, none. */
void target_refuse(int change);

void target_back_up(void);

/* Puts the last backup in its place, and ends every connection. */
void target_restore(void);

/* As a mend does: it raises every epoch, and later puts in the source's rows at one LSN. */
void target_claim_all(void);
void target_rewrite(changes_t rows, lsn_t lsn);

#endif
