/* A session as a `struct sql`: each statement goes to whichever connection it has at the time. A
 * transaction never continues on another than the one it began on. */
#ifndef COORDINATOR_STORE_POSTGRES_SESSION_SQL_H
#define COORDINATOR_STORE_POSTGRES_SESSION_SQL_H

#include "coordinator/store/postgres/session.h"

/* Closing the result ends a use of the session. */
struct sql *session_sql_attach(struct session *session);

/* Like sql_begin, and waits for the transaction lock `key`. */
bool session_sql_begin_locked(struct session *session, enum sql_access access, int64_t key,
                              struct error *err);

/* Like sql_commit, with more statements sent just ahead of the COMMIT. */
bool session_sql_commit_after(struct session *session, const char *statements, struct error *err);

#endif
