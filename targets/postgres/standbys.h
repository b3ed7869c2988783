/* The standbys of a PostgreSQL target. */
#ifndef TARGETS_POSTGRES_STANDBYS_H
#define TARGETS_POSTGRES_STANDBYS_H

#include "db/checklist.h"
#include "targets/standbys.h"

bool pg_target_read_standbys(struct target *target, struct target_standbys *standbys,
                             struct error *err);

/* Warns of each standby whose position cannot be seen. */
void pg_target_check_standbys(struct sql *db, struct checklist *list);

#endif
