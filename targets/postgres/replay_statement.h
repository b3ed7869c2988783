/* Runs a PostgreSQL source's statement as the role that ran it, and under its settings. */
#ifndef TARGETS_POSTGRES_REPLAY_STATEMENT_H
#define TARGETS_POSTGRES_REPLAY_STATEMENT_H

#include "db/sql.h"
#include "message/schema_change.h"

/* Inside a write. On success the session has its own role and settings again. */
bool pg_replay_statement(struct sql *db, const struct schema_change *change, bool in_sandbox,
                         struct error *err);

#endif
