#include "targets/postgres/plan.h"

#include "base/mem.h"
#include "targets/postgres/convert.h"
#include "targets/postgres/guard.h"
#include "targets/postgres/missing.h"
#include "targets/postgres/prepare.h"
#include "targets/postgres/rules.h"
#include "targets/postgres/sandboxed_statement.h"
#include "targets/postgres/set_statement.h"
#include "targets/postgres/statement.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Rows that leave out different columns could otherwise call for statements without end. */
#define MAX_STATEMENTS 2048
#define NAME_PREFIX "lockstep_apply_"
#define NO_TEXT ((size_t)-1)

struct pg_plans {
    struct pg_plan **by_table_id;
    size_t capacity;
    struct pg_plan *in_use;
    size_t prepared; /* At the server, those of forgotten plans too. */
    struct buf texts;
    size_t offsets[2 * TABLE_MAX_COLUMNS];
    const char *values[2 * TABLE_MAX_COLUMNS];
};

struct pg_plans *pg_plans_new(void)
{
    return mem_zeroed(1, sizeof(struct pg_plans));
}

static void free_plan(struct pg_plan *plan)
{
    if (plan != NULL) {
        map_free(&plan->statements, free);
        buf_free(&plan->written);
        arena_free(&plan->arena);
        free(plan);
    }
}

void pg_plans_clear(struct pg_plans *plans)
{
    for (size_t i = 0; i < plans->capacity; i++) {
        free_plan(plans->by_table_id[i]);
        plans->by_table_id[i] = NULL;
    }
    plans->in_use = NULL;
}

void pg_plans_free(struct pg_plans *plans)
{
    pg_plans_clear(plans);
    free((void *)plans->by_table_id);
    buf_free(&plans->texts);
    free(plans);
}

struct pg_plan *pg_plans_in_use(const struct pg_plans *plans)
{
    return plans->in_use;
}

void pg_plans_end_transaction(struct pg_plans *plans)
{
    for (; plans->in_use != NULL; plans->in_use = plans->in_use->next_in_use) {
        plans->in_use->in_use = false;
        plans->in_use->written.size = 0;
    }
}

static void note_index(struct pg_plan *plan, const struct pg_index *index)
{
    plan->has_deferrable = plan->has_deferrable || index->deferrable;
    for (size_t part = 0; part < index->part_count; part++) {
        const struct pg_column *column = index->parts[part].column;
        for (size_t i = 0; column != NULL && i < plan->source->column_count; i++) {
            if (plan->columns[i].target == column) {
                plan->columns[i].is_unique = true;
                plan->in_primary_key[i] = plan->in_primary_key[i] || index->primary;
            }
        }
    }
}

static struct pg_plan *make_plan(struct pg_target *connection, const struct table *source,
                                 bool careful, struct error *err)
{
    struct pg_plan *plan = mem_zeroed(1, sizeof *plan);
    if (!pg_prepare_to_apply(connection, source->name, careful, &plan->arena, &plan->layout, err)) {
        free_plan(plan);
        return NULL;
    }
    size_t count = source->column_count;
    plan->source = source;
    plan->shape = arena_alloc(&plan->arena, count + 2, 1);
    plan->columns = arena_alloc(&plan->arena, count, sizeof *plan->columns);
    plan->in_primary_key = arena_alloc(&plan->arena, count, sizeof *plan->in_primary_key);
    for (size_t i = 0; i < count; i++) {
        plan->columns[i].target = pg_layout_find(&plan->layout, source->columns[i].name);
    }
    for (const struct pg_index *index = plan->layout.indexes; index != NULL; index = index->next) {
        note_index(plan, index);
    }
    pg_rules_derive(plan);
    return plan;
}

/* The server is asked which there are, since a failure passes over some that were sent. */
static bool drop_statements(struct pg_target *connection, struct error *err)
{
    if (!pg_pipeline_finish(connection->pipeline, err)) {
        return false;
    }
    struct sql_rows *rows =
        sql_query(connection->base.db,
                  "SELECT coalesce(string_agg('DEALLOCATE ' || name, ';'), '')"
                  " FROM pg_prepared_statements WHERE starts_with(name, '" NAME_PREFIX "')",
                  NULL, err);
    struct pg_plans *plans = connection->plans;
    for (size_t i = 0; i < plans->capacity; i++) {
        if (plans->by_table_id[i] != NULL) {
            map_free(&plans->by_table_id[i]->statements, free);
            plans->by_table_id[i]->guard[0] = '\0';
            plans->by_table_id[i]->partition_guard[0] = '\0';
        }
    }
    bool ok = sql_run_rows(connection->base.db, rows, err);
    plans->prepared = ok ? 0 : plans->prepared;
    return ok;
}

static bool name_statement(struct pg_target *connection, char *name, size_t size, struct error *err)
{
    if (connection->plans->prepared >= MAX_STATEMENTS && !drop_statements(connection, err)) {
        return false;
    }
    (void)snprintf(name, size, NAME_PREFIX "%zu", connection->plans->prepared++);
    return true;
}

void pg_plan_name_table(void *context, const PGresult *result, struct error *err)
{
    (void)result;
    const struct pg_plan *plan = context;
    error_record_context(err, "table %s", plan->layout.name);
}

/* `name` is one of the plan's, and empty until the guard has been prepared. */
static bool send_guard(struct pg_target *connection, struct pg_plan *plan, char *name,
                       void (*write)(struct buf *, const struct pg_layout *), struct error *err)
{
    if (name[0] == '\0') {
        struct buf text = {0};
        write(&text, &plan->layout);
        bool ok = name_statement(connection, name, sizeof plan->guard, err) &&
                  pg_pipeline_prepare(connection->pipeline, name, buf_text(&text), 0, NULL,
                                      (struct pg_judge){0}, err);
        buf_free(&text);
        if (!ok) {
            return false;
        }
    }
    return pg_pipeline_execute(connection->pipeline, name, (struct pg_params){0},
                               (struct pg_judge){.failure = pg_plan_name_table, .context = plan},
                               err);
}

bool pg_plans_confirm(struct pg_target *connection, struct error *err)
{
    /* A round that changes the schema runs alone. */
    struct ordering_basis *basis = connection->has_replayed ? NULL : connection->base.orderings;
    bool ok = true;
    for (struct pg_plan *plan = connection->plans->in_use; ok && plan != NULL;
         plan = plan->next_in_use) {
        const struct pg_layout *layout = &plan->layout;
        ok = ordering_basis_check(basis, layout->name, layout->unique_indexes, layout->reacts,
                                  err) &&
             send_guard(connection, plan, plan->guard, pg_guard_write, err) &&
             (!layout->partitioned || send_guard(connection, plan, plan->partition_guard,
                                                 pg_guard_write_for_partitions, err));
    }
    return ok;
}

struct pg_plan *pg_plan_for(struct pg_target *connection, const struct table *source, bool fresh,
                            struct error *err)
{
    struct pg_plans *plans = connection->plans;
    if (source->id >= plans->capacity) {
        size_t known = plans->capacity;
        plans->by_table_id = (struct pg_plan **)mem_grow(
            (void *)plans->by_table_id, &plans->capacity, source->id + 1, sizeof(struct pg_plan *));
        for (size_t i = known; i < plans->capacity; i++) {
            plans->by_table_id[i] = NULL;
        }
    }
    struct pg_plan *plan = plans->by_table_id[source->id];
    if (plan != NULL && plan->in_use) {
        return plan;
    }
    if (plan == NULL || fresh) {
        free_plan(plan);
        plans->by_table_id[source->id] = NULL;
        plan = pg_pipeline_finish(connection->pipeline, err)
                   ? make_plan(connection, source, fresh, err)
                   : NULL;
        plans->by_table_id[source->id] = plan;
    }
    if (plan == NULL || !send_guard(connection, plan, plan->guard, pg_guard_write, err)) {
        return NULL;
    }
    plan->in_use = true;
    plan->next_in_use = plans->in_use;
    plans->in_use = plan;
    return plan;
}

static unsigned char use_of(const struct pg_plan_column *column, const struct value *key,
                            const struct value *row)
{
    unsigned char use = 0;
    if (key != NULL && key->kind != VALUE_ABSENT) {
        use = key->kind == VALUE_NULL ? PG_USE_MATCH_NULL : PG_USE_MATCH;
    }
    const struct pg_column *target = column->target;
    if (row == NULL || row->kind == VALUE_ABSENT || (target != NULL && target->generated)) {
        return use;
    }
    /* Other unchanged columns are written all the same, or each mix would need a statement. */
    bool matters = column->is_unique || (target != NULL && target->identity_always);
    return use != 0 && matters && value_is_same(key, row) ? use : use | PG_USE_WRITE;
}

bool pg_plan_shape(struct pg_target *connection, struct pg_plan *plan, const struct change *change,
                   struct error *err)
{
    bool has_key = false;
    for (size_t i = 0; i < plan->source->column_count; i++) {
        const struct value *key = change->key != NULL ? &change->key[i] : NULL;
        const struct value *row = change->row != NULL ? &change->row[i] : NULL;
        plan->shape[i] = use_of(&plan->columns[i], key, row);
        has_key = has_key || (plan->shape[i] & ~PG_USE_WRITE) != 0;
        if (plan->shape[i] != 0 && plan->columns[i].target == NULL) {
            return pg_pipeline_finish(connection->pipeline, err) &&
                   pg_report_missing(connection->base.db, &plan->layout, &plan->source->columns[i],
                                     (plan->shape[i] & PG_USE_WRITE) != 0 ? row : key, err);
        }
    }
    return has_key == (change->op == CHANGE_UPDATE || change->op == CHANGE_DELETE) ||
           error_set(err, ERROR_FAILED, "table %s: the %s has %s key", plan->layout.name,
                     change_op_name(change->op), has_key ? "a" : "no");
}

bool pg_plan_has_shape(const struct pg_plan *plan, const struct change *change)
{
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if (plan->shape[i] != use_of(&plan->columns[i],
                                     change->key != NULL ? &change->key[i] : NULL,
                                     change->row != NULL ? &change->row[i] : NULL)) {
            return false;
        }
    }
    return true;
}

static struct pg_statement *prepare(struct pg_target *connection, struct pg_plan *plan,
                                    enum change_op op, enum pg_purpose purpose, struct error *err)
{
    size_t most = 2 * plan->source->column_count;
    struct pg_statement *statement =
        mem_zeroed(1, sizeof *statement + most * sizeof *statement->slots);
    statement->plan = plan;
    statement->op = op;
    statement->role = pg_statement_role(plan, op);
    struct buf text = {0};
    if (purpose == PG_WRITE_SET || purpose == PG_VET_SET) {
        pg_set_statement_write(statement, purpose, &text);
    } else {
        pg_statement_write(statement, purpose, &text);
    }
    if (statement->role != NULL) {
        pg_sandboxed_statement_wrap(statement, purpose, &text);
    }
    Oid *types = mem_zeroed(most + 1, sizeof *types);
    for (int i = 0; i < statement->slot_count; i++) {
        types[i] = statement->slots[i].type;
    }
    if (!name_statement(connection, statement->name, sizeof statement->name, err) ||
        !pg_pipeline_prepare(connection->pipeline, statement->name, buf_text(&text),
                             statement->slot_count, types, (struct pg_judge){0}, err)) {
        free(statement);
        statement = NULL;
    }
    free(types);
    buf_free(&text);
    return statement;
}

struct pg_statement *pg_plan_statement(struct pg_target *connection, struct pg_plan *plan,
                                       enum change_op op, enum pg_purpose purpose,
                                       struct error *err)
{
    size_t count = plan->source->column_count;
    plan->shape[count] = (unsigned char)op;
    plan->shape[count + 1] = (unsigned char)purpose;
    struct pg_statement *statement = map_get(&plan->statements, plan->shape, count + 2);
    if (statement == NULL) {
        statement = prepare(connection, plan, op, purpose, err);
        if (statement != NULL) {
            map_put(&plan->statements, plan->shape, count + 2, statement);
        }
    }
    return statement;
}

bool pg_plan_bind(struct pg_target *connection, const struct pg_statement *statement,
                  const struct change *change, struct pg_params *params, struct error *err)
{
    struct pg_plans *plans = connection->plans;
    const struct pg_plan *plan = statement->plan;
    plans->texts.size = 0;
    for (int i = 0; i < statement->slot_count; i++) {
        size_t column = statement->slots[i].column;
        const struct value *value =
            statement->slots[i].from_key ? &change->key[column] : &change->row[column];
        plans->offsets[i] = value->kind == VALUE_NULL ? NO_TEXT : plans->texts.size;
        if (value->kind != VALUE_NULL &&
            !pg_convert(plan->columns[column].target, plan->source->columns[column].type, value,
                        &plans->texts, err)) {
            return false;
        }
        buf_add_char(&plans->texts, '\0');
    }
    for (int i = 0; i < statement->slot_count; i++) {
        plans->values[i] =
            plans->offsets[i] == NO_TEXT ? NULL : plans->texts.data + plans->offsets[i];
    }
    *params = (struct pg_params){
        .count = statement->slot_count, .values = plans->values, .bytes = plans->texts.size};
    return true;
}
