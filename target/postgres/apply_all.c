/* The fast way to apply changes: a prepared statement each, in order, none waiting for the last.
 *
 * A duplicate row fails at the server, and a missing one shows in a count. Results may still be on
 * their way when this returns; the commit collects them. */
#include "target/postgres/deferred.h"

#include <string.h>

static bool judge_count(void *context, PGresult *result, struct error *err)
{
    const struct pg_statement *statement = context;
    pg_deferred_note(statement->plan, result);
    return strcmp(PQcmdTuples(result), "1") == 0 ||
           error_set(err, ERROR_FAILED, "table %s: one %s met %s rows",
                     statement->plan->layout.name, change_op_name(statement->op),
                     PQcmdTuples(result));
}

static void name_table(void *context, const PGresult *result, struct error *err)
{
    (void)result;
    const struct pg_statement *statement = context;
    error_record_context(err, "table %s", statement->plan->layout.name);
}

static bool send_change(struct pg_target *connection, const struct change *change,
                        struct error *err)
{
    struct pg_plan *plan = pg_plan_for(connection, change->table, false, err);
    if (plan == NULL || !pg_plan_shape(connection, plan, change, err)) {
        return false;
    }
    struct pg_statement *statement = pg_plan_statement(connection, plan, change->op, PG_WRITE, err);
    if (statement == NULL) {
        return false;
    }
    struct pg_params params;
    if (!pg_plan_bind(connection, statement, change, &params, err)) {
        return error_wrap(err, "table %s", plan->layout.name);
    }
    struct pg_judge judge = {
        .result = change->op == CHANGE_TRUNCATE ? NULL : judge_count,
        .failure = name_table,
        .context = statement,
    };
    return pg_pipeline_execute(connection->pipeline, statement->name, params, judge, err);
}

bool pg_target_apply_all(struct target *target, const struct change *changes, size_t count,
                         struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!send_change(pg_target_of(target), &changes[i], err)) {
            return false;
        }
    }
    return true;
}
