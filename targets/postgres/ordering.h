/* target_ordering for PostgreSQL. */
#ifndef TARGETS_POSTGRES_ORDERING_H
#define TARGETS_POSTGRES_ORDERING_H

#include "targets/ordering.h"

bool pg_ordering(struct target *target, const struct table *table, struct ordering *ordering,
                 struct error *err);

#endif
