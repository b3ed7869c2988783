/* Keeps the making of a schema from lending our rights to the roles that wrote it. A statement that
 * can run a lesser role's code goes through the sandbox, as the object's owner, and no object with
 * such a role's code is left to us. */
#ifndef TARGETS_POSTGRES_RESTORE_AS_OWNER_H
#define TARGETS_POSTGRES_RESTORE_AS_OWNER_H

#include "targets/backend.h"
#include "targets/postgres/attempt.h"
#include "targets/postgres/script.h"

struct pg_owners;

/* Whether ignore_objects has owner:*, which lets us keep the code of roles that we cannot act as.
 */
bool pg_owners_are_ignored(const struct target *target);

/* Looks up the script's owners at the target. NULL on failure. */
struct pg_owners *pg_owners_new(struct target *target, const struct pg_script *script,
                                struct error *err);
void pg_owners_free(struct pg_owners *owners);

/* As pg_attempt, for a statement of the script's object `index`. What cannot be done safely is an
 * error, and not a refusal. */
bool pg_owners_attempt(const struct pg_owners *owners, size_t index, const char *statement,
                       struct pg_refusal *refusal, struct error *err);

#endif
