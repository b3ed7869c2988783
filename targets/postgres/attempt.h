/* Statements that the server may refuse without that ending the transaction. */
#ifndef TARGETS_POSTGRES_ATTEMPT_H
#define TARGETS_POSTGRES_ATTEMPT_H

#include "db/sql.h"

struct pg_refusal {
    bool refused;
    char sqlstate[6];
    struct error error;
};

/* Runs `statement` under a savepoint. Only ERROR_UNAVAILABLE is an error; any other failure is a
 * refusal. */
bool pg_attempt(struct sql *db, const char *statement, struct pg_refusal *refusal,
                struct error *err);

#endif
