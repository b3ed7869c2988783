/* The PostgreSQL target's part of target_check. */
#ifndef TARGET_POSTGRES_CHECK_H
#define TARGET_POSTGRES_CHECK_H

#include "target/backend.h"

void pg_target_check(struct target *target, const struct target_demands *demands,
                     struct checklist *list);

#endif
