/* Carries what ALTER DATABASE ... SET and ALTER ROLE ... IN DATABASE ... SET have stored at the
 * source, which pg_dump leaves out. */
#ifndef TARGETS_POSTGRES_SETTINGS_H
#define TARGETS_POSTGRES_SETTINGS_H

#include "targets/backend.h"

/* One that the target has already is kept, and one that it refuses is a warning. */
bool pg_settings_carry(struct target *target, struct sql *source, struct error *err);

#endif
