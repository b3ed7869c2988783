#include "targets/postgres/attempt.h"

#include "base/mem.h"
#include "db/postgres.h"

#include <stdio.h>
#include <stdlib.h>

bool pg_attempt(struct sql *db, const char *statement, struct pg_refusal *refusal,
                struct error *err)
{
    char *script = mem_format("SAVEPOINT attempt; %s; RELEASE attempt", statement);
    refusal->refused = !sql_script(db, script, &refusal->error);
    free(script);
    if (!refusal->refused) {
        return true;
    }
    if (refusal->error.kind == ERROR_UNAVAILABLE) {
        *err = refusal->error;
        return false;
    }
    snprintf(refusal->sqlstate, sizeof refusal->sqlstate, "%s", postgres_sqlstate(db));
    return sql_script(db, "ROLLBACK TO attempt; RELEASE attempt", err);
}
