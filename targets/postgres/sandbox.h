/* Runs what a role wrote at the source with that role's rights, and no way back to ours.
 *
 * SET ROLE is no fence, since RESET ROLE undoes it. Nor is a SECURITY DEFINER function: code in it
 * can replace the session's prepared statements, change its settings, or leave a cursor or a
 * deferred trigger for the commit to run. The server forbids all of that in a "security-restricted
 * operation", which is how it runs an index's expressions as the table's owner during ANALYZE. So
 * lockstep.run_as analyzes a temporary table of one row that the role owns, and the predicate of
 * that table's index executes the statement. */
#ifndef TARGETS_POSTGRES_SANDBOX_H
#define TARGETS_POSTGRES_SANDBOX_H

#include "base/buf.h"
#include "db/checklist.h"
#include "db/sql.h"

/* SQL for whether the role with the OID `role` lacks our rights. A superuser has them. */
#define PG_IS_LESSER(role) "(NOT pg_has_role(" role ", current_user, 'MEMBER'))"

struct pg_sandbox_call {
    const char *role;
    const char *statement;
    int64_t table_oid; /* Of the table whose rows it reads or writes; or 0. */
    bool asks;         /* Its first value is wanted. */
    /* The types of its parameters, as SQL. The call takes the same parameters, as text. */
    const char *const *types;
    size_t parameter_count;
    const char *settings; /* A JSON object; or NULL. */
};

/* Adds a call for a FROM clause. It gives one row, of `row_count` and the text `answer`. */
void pg_sandbox_write(struct buf *out, const struct pg_sandbox_call *call);

/* Each is for statements with no parameters, which go through the sandbox unless `role` is NULL. */
void pg_sandbox_add_script(struct buf *out, const char *role, int64_t table_oid,
                           const char *script);
bool pg_sandbox_script(struct sql *db, const char *role, int64_t table_oid, const char *script,
                       struct error *err);

/* Fails, with the grant as its hint, unless the role exists and we can act as it. *is_lesser is
 * whether that takes the sandbox. */
bool pg_sandbox_check_role(struct sql *db, const char *role, bool *is_lesser, struct error *err);

/* Adds, under `name`, all that keeps us from acting as the role, unless it has our rights. */
void pg_sandbox_list_lacks(struct sql *db, const char *role, const char *name,
                           enum checklist_result result, struct checklist *list);

/* Whether the server's error is that a role does not exist. If so, its hint creates that role. */
bool pg_hint_at_missing_role(struct error *err);

#endif
