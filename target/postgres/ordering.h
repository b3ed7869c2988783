/* target_ordering for PostgreSQL. */
#ifndef TARGET_POSTGRES_ORDERING_H
#define TARGET_POSTGRES_ORDERING_H

#include "target/ordering.h"

bool pg_ordering(struct target *target, const struct table *table, struct ordering *ordering,
                 struct error *err);

#endif
