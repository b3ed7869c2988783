/* Decides from a table's layout how far its changes can be folded. No I/O. */
#ifndef TARGET_POSTGRES_RULES_H
#define TARGET_POSTGRES_RULES_H

#include "target/postgres/plan.h"

/* Sets the plan's `key_index` and `rules`, once its columns are known. */
void pg_rules_derive(struct pg_plan *plan);

#endif
