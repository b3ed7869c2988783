/* An administrator can give a role an object in a schema where it may create nothing. To make that
 * object again as the role, or to hand it over, the role is lent the right for one statement. */
#ifndef TARGETS_POSTGRES_SCHEMA_LOAN_H
#define TARGETS_POSTGRES_SCHEMA_LOAN_H

#include "targets/postgres/attempt.h"

struct pg_schema_loan {
    const char *role;
    const char *schema;
    int64_t new_objects; /* How many the statement adds to the schema; -1 if it runs no code. */
};

/* As pg_attempt. It fails if the role's code has used the loan for anything else. If we may not
 * lend the right, a refusal has the grant as its hint. */
bool pg_attempt_with_loan(struct sql *db, const struct pg_schema_loan *loan, const char *statement,
                          struct pg_refusal *refusal, struct error *err);

#endif
