/* The careful way to apply changes: one at a time, telling conflicts from errors.
 *
 * A failed statement would abort the transaction, and a savepoint for each would give it millions
 * of subtransactions. So a duplicate is never run into: it is looked for first. */
#include "base/mem.h"
#include "base/text.h"
#include "targets/naming.h"
#include "targets/postgres/deferred.h"
#include "targets/postgres/statement.h"

#include <stdlib.h>
#include <string.h>

struct attempt {
    const struct pg_statement *statement;
    struct pg_params params;
    int64_t count;
};

static bool take_count(void *context, PGresult *result, struct error *err)
{
    (void)err;
    struct attempt *attempt = context;
    attempt->count = strtoll(PQcmdTuples(result), NULL, 10);
    pg_deferred_note(attempt->statement->plan, result);
    return true;
}

/* From 1; or 0 unless the message quotes just one of them. */
static long find_quoted(struct pg_params params, const char *message)
{
    long found = 0;
    int count = 0;
    for (int i = 0; i < params.count; i++) {
        char *quoted = params.values[i] != NULL ? mem_format("\"%s\"", params.values[i]) : NULL;
        if (quoted != NULL && strstr(message, quoted) != NULL) {
            found = i + 1;
            count++;
        }
        free(quoted);
    }
    return count == 1 ? found : 0;
}

/* The server tells which parameter it could not read only in the error's context, as "$N". Version
 * 13 gives no context, and only quotes the value. */
static const char *blame_parameter(const struct attempt *attempt, const PGresult *result)
{
    const struct pg_statement *statement = attempt->statement;
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    const char *mark = context != NULL ? strstr(context, " $") : NULL;
    long number = mark != NULL ? strtol(mark + 2, NULL, 10) : 0;
    if (context == NULL && text_starts_with(PQresultErrorField(result, PG_DIAG_SQLSTATE), "22")) {
        number = find_quoted(attempt->params, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    }
    if (number < 1 || number > statement->slot_count) {
        return NULL;
    }
    return statement->plan->columns[statement->slots[number - 1].column].target->name;
}

/* It names a domain that refuses a value, but not the column. */
static const char *blame_type(const struct pg_layout *layout, const PGresult *result)
{
    const char *type = PQresultErrorField(result, PG_DIAG_DATATYPE_NAME);
    const char *found = NULL;
    for (size_t i = 0; type != NULL && i < layout->column_count; i++) {
        const char *dot = strrchr(layout->columns[i].declared_type, '.');
        if (dot != NULL && strcmp(dot + 1, type) == 0) {
            if (found != NULL) {
                return NULL;
            }
            found = layout->columns[i].name;
        }
    }
    return found;
}

static void name_column(void *context, const PGresult *result, struct error *err)
{
    const struct pg_statement *statement = ((const struct attempt *)context)->statement;
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    bool about_data =
        sqlstate != NULL && (text_starts_with(sqlstate, "22") || text_starts_with(sqlstate, "23"));
    if (!about_data) {
        return;
    }
    const char *column = blame_parameter(context, result);
    column = column != NULL ? column : blame_type(&statement->plan->layout, result);
    if (column != NULL) {
        error_record_context(err, "column \"%s\"", column);
    }
    error_record_hint(err, "change the target table so that it accepts the source's rows");
}

/* Runs one statement for the change that the plan was last shaped for, and counts its rows. */
static bool run(struct pg_target *connection, struct pg_plan *plan, const struct change *change,
                enum pg_purpose purpose, int64_t *count, struct error *err)
{
    struct attempt attempt = {
        .statement = pg_plan_statement(connection, plan, change->op, purpose, err),
    };
    struct pg_judge judge = {take_count, name_column, &attempt};
    bool ok = attempt.statement != NULL &&
              pg_plan_bind(connection, attempt.statement, change, &attempt.params, err) &&
              pg_pipeline_execute(connection->pipeline, attempt.statement->name, attempt.params,
                                  judge, err) &&
              pg_pipeline_finish(connection->pipeline, err);
    *count = attempt.count;
    if (!ok) {
        /* No judge may be left that points at `attempt`. */
        pg_pipeline_abandon(connection->pipeline);
        return target_name_change(plan->layout.name, change, plan->in_primary_key, err);
    }
    return true;
}

bool pg_target_apply(struct target *target, const struct change *change,
                     enum target_conflict *conflict, struct error *err)
{
    struct pg_target *connection = pg_target_of(target);
    struct pg_plan *plan = pg_plan_for(connection, change->table, true, err);
    if (plan == NULL || !pg_plan_shape(connection, plan, change, err)) {
        return false;
    }
    bool may_collide = pg_statement_may_collide(plan, change->op);
    int64_t count = 0;
    if (may_collide && change->op == CHANGE_INSERT && !plan->has_deferrable) {
        bool ok = run(connection, plan, change, PG_INSERT_IF_FREE, &count, err);
        *conflict = ok && count == 0 ? CONFLICT_DUPLICATE : CONFLICT_NONE;
        return ok;
    }
    if (may_collide && !run(connection, plan, change, PG_FIND_IN_WAY, &count, err)) {
        return false;
    }
    if (count > 0) {
        *conflict = CONFLICT_DUPLICATE;
        return true;
    }
    bool ok = run(connection, plan, change, PG_WRITE, &count, err);
    *conflict = ok && count == 0 && change->key != NULL ? CONFLICT_MISSING : CONFLICT_NONE;
    return ok;
}

static bool overwrite(struct pg_target *connection, struct pg_plan *plan,
                      const struct change *change, struct error *err)
{
    int64_t count = 0;
    if (!pg_plan_shape(connection, plan, change, err) ||
        (pg_statement_may_collide(plan, change->op) &&
         !run(connection, plan, change, PG_DELETE_IN_WAY, &count, err)) ||
        !run(connection, plan, change, PG_WRITE, &count, err)) {
        return false;
    }
    if (count != 1) {
        error_record(err, ERROR_FAILED, "the row is missing");
        return target_name_change(plan->layout.name, change, plan->in_primary_key, err);
    }
    return true;
}

/* Inserts what an update tells of its row: the new values, and the key's for the rest. */
static bool insert_missing(struct pg_target *connection, struct pg_plan *plan,
                           const struct change *update, bool *whole, struct error *err)
{
    size_t count = update->table->column_count;
    struct value *row = mem_zeroed(count, sizeof *row);
    size_t lacking = 0;
    for (size_t i = 0; i < plan->layout.column_count; i++) {
        lacking += !plan->layout.columns[i].generated;
    }
    for (size_t i = 0; i < count; i++) {
        const struct pg_column *column = plan->columns[i].target;
        row[i] = update->row[i].kind != VALUE_ABSENT ? update->row[i] : update->key[i];
        lacking -= row[i].kind != VALUE_ABSENT && column != NULL && !column->generated;
    }
    *whole = lacking == 0;
    struct change insert = {.op = CHANGE_INSERT, .table = update->table, .row = row};
    bool ok = overwrite(connection, plan, &insert, err);
    free(row);
    return ok;
}

bool pg_target_force(struct target *target, const struct change *change,
                     enum target_conflict conflict, bool *whole, struct error *err)
{
    struct pg_target *connection = pg_target_of(target);
    if (conflict == CONFLICT_NONE || change->op == CHANGE_DELETE) {
        return true;
    }
    struct pg_plan *plan = pg_plan_for(connection, change->table, true, err);
    if (plan == NULL) {
        return false;
    }
    return conflict == CONFLICT_MISSING ? insert_missing(connection, plan, change, whole, err)
                                        : overwrite(connection, plan, change, err);
}
