/* Role locks, as advisory locks of a session. */
#ifndef COORDINATOR_STORE_POSTGRES_ROLES_H
#define COORDINATOR_STORE_POSTGRES_ROLES_H

#include "coordinator/store/postgres/session.h"

/* An application_name is this and then the words that name a holder. */
#define ROLES_APPLICATION "lockstep control, "

struct control_lock *roles_lock(struct session *session, const struct lock_request *request,
                                struct error *err);
bool roles_is_locked(struct session *session, const char *role, const char *name, bool *locked,
                     struct error *err);

/* For the session, with its mutex. */

/* The connection is gone, and so is every lock that is not resumable. */
void roles_note_loss(struct session *session);

/* On a new connection. A lock that another has taken is lost, which is no failure. */
bool roles_take_again(struct session *session, struct sql *db, struct error *err);

/* Of a lock whose owner has yet to let it go; NULL if none is lost. */
const struct error *roles_first_loss(const struct session *session);

/* Gives up the locks that have been released, unless a failed transaction is in the way. */
bool roles_send_releases(struct session *session, struct error *err);

void roles_free(struct session *session);

#endif
