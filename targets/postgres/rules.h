/* Decides from a table's layout how far its changes can be folded. No I/O. */
#ifndef TARGETS_POSTGRES_RULES_H
#define TARGETS_POSTGRES_RULES_H

#include "targets/postgres/plan.h"

/* Sets the plan's `key_index` and `rules`, once its columns are known. */
void pg_rules_derive(struct pg_plan *plan);

#endif
