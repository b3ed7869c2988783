/* The PostgreSQL target's part of target_check. */
#ifndef TARGETS_POSTGRES_CHECK_H
#define TARGETS_POSTGRES_CHECK_H

#include "targets/backend.h"

void pg_target_check(struct target *target, const struct target_demands *demands,
                     struct checklist *list);

#endif
