/* A role's lock as a file. Safe from any thread. */
#ifndef COORDINATOR_SQLITE_ROLE_FILE_H
#define COORDINATOR_SQLITE_ROLE_FILE_H

#include "coordinator/backend.h"

struct control_lock *role_file_lock(const char *path, int timeout_ms, struct error *err);

/* Whether anyone, this process included, holds it. Creates nothing. */
bool role_file_is_locked(const char *path, bool *locked, struct error *err);

#endif
