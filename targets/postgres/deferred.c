#include "targets/postgres/deferred.h"

#include "base/mem.h"
#include "targets/postgres/sandbox.h"
#include "targets/postgres/statement.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_NOTED_BYTES MEBIBYTE

void pg_deferred_note(struct pg_plan *plan, const PGresult *result)
{
    if (PQntuples(result) == 1 && PQnfields(result) == 1 && plan->written.size < MAX_NOTED_BYTES) {
        buf_add_format(&plan->written, "%s\"%s\"", plan->written.size > 0 ? "," : "",
                       PQgetvalue(result, 0, 0));
    }
}

static bool judge_check(void *context, PGresult *result, struct error *err)
{
    const struct pg_plan *plan = context;
    if (PQntuples(result) == 0) {
        return true;
    }
    error_record(err, ERROR_FAILED, "table %s: a duplicate row breaks deferrable constraint %.300s",
                 plan->layout.name, PQgetvalue(result, 0, 0));
    return error_hint(err, "delete the target's row that is in the way, or skip this transaction");
}

/* Finds a row among those at $1, or among all, that collides with another. */
static void write_check(struct buf *out, const struct pg_layout *layout,
                        const struct pg_index *index, bool all)
{
    const char *predicate = index->predicate != NULL ? index->predicate : "true";
    buf_add_text(out, "SELECT format('\"%s\" at %s', ");
    buf_add_quoted(out, index->name, '\'');
    buf_add_text(out, ", (");
    for (size_t i = 0; i < index->part_count; i++) {
        buf_add_format(out, "%sw.part%zu", i > 0 ? ", " : "", i);
    }
    buf_add_text(out, ")) FROM (SELECT tableoid, ctid");
    for (size_t i = 0; i < index->part_count; i++) {
        buf_add_text(out, ", ");
        pg_statement_add_part(out, &index->parts[i]);
        buf_add_format(out, " AS part%zu", i);
    }
    buf_add_format(out,
                   " FROM %s WHERE %s%s) w WHERE EXISTS (SELECT FROM %s other"
                   " WHERE %s AND (other.tableoid, other.ctid) <> (w.tableoid, w.ctid)",
                   layout->rows, predicate, all ? "" : " AND ctid = ANY ($1::tid[])", layout->rows,
                   predicate);
    for (size_t i = 0; i < index->part_count; i++) {
        buf_add_text(out, " AND (");
        pg_statement_add_part(out, &index->parts[i]);
        buf_add_format(out, " %s w.part%zu", index->parts[i].comparison, i);
        if (index->nulls_collide) {
            buf_add_format(out, " OR %s IS NULL AND w.part%zu IS NULL", index->parts[i].expression,
                           i);
        }
        buf_add_char(out, ')');
    }
    /* OFFSET keeps this a look-up for each row, which a plan made for few rows might not be. */
    buf_add_text(out, " OFFSET 0) LIMIT 1");
}

static void put_in_sandbox(struct buf *text, const struct pg_layout *layout, bool all)
{
    char *check = buf_take(text);
    buf_add_text(text, "SELECT answer FROM ");
    pg_sandbox_write(text, &(struct pg_sandbox_call){.role = layout->code.role,
                                                     .statement = check,
                                                     .table_oid = layout->oid,
                                                     .asks = true,
                                                     .types = (const char *const[]){"text"},
                                                     .parameter_count = all ? 0 : 1});
    buf_add_text(text, " WHERE row_count > 0");
    free(check);
}

static bool check_table(struct pg_target *connection, struct pg_plan *plan, bool all,
                        struct error *err)
{
    char *places = mem_format("{%s}", buf_text(&plan->written));
    struct pg_params params = {
        .count = all ? 0 : 1, .values = (const char *const[]){places}, .bytes = plan->written.size};
    struct buf text = {0};
    bool ok = true;
    for (const struct pg_index *index = plan->layout.indexes; ok && index != NULL;
         index = index->next) {
        if (index->deferrable) {
            text.size = 0;
            write_check(&text, &plan->layout, index, all);
            if (plan->layout.code.role != NULL) {
                put_in_sandbox(&text, &plan->layout, all);
            }
            ok = pg_pipeline_query(connection->pipeline, buf_text(&text), params,
                                   (struct pg_judge){.result = judge_check, .context = plan}, err);
        }
    }
    buf_free(&text);
    free(places);
    return ok;
}

void pg_deferred_postpone(struct pg_target *connection)
{
    for (const struct pg_plan *plan = pg_plans_in_use(connection->plans); plan != NULL;
         plan = plan->next_in_use) {
        if (plan->written.size > 0) {
            buf_add_format(&connection->unchecked, "%" PRId64 " ", plan->layout.oid);
        }
    }
}

static bool check_postponed(struct pg_target *connection, struct error *err)
{
    struct sql *db = connection->base.db;
    struct sql_rows *tables =
        pg_pipeline_finish(connection->pipeline, err)
            ? sql_query(db,
                        "SELECT " POSTGRES_TABLE_NAME " FROM pg_class c JOIN pg_namespace n"
                        " ON n.oid = c.relnamespace WHERE c.oid = ANY ($1::text::oidvector)"
                        " AND relpersistence = 'p'",
                        SQL_ARGS(sql_text(buf_text(&connection->unchecked))), err)
            : NULL;
    connection->unchecked.size = 0;
    bool ok = tables != NULL;
    while (ok && sql_rows_next(tables)) {
        struct pg_plan plan = {0};
        ok = pg_layout_read(db, sql_rows_text(tables, 0), &plan.arena, &plan.layout, err) &&
             check_table(connection, &plan, true, err) &&
             pg_pipeline_finish(connection->pipeline, err);
        /* No judge may be left that points at `plan`. */
        pg_pipeline_abandon(connection->pipeline);
        buf_free(&plan.written);
        arena_free(&plan.arena);
    }
    sql_rows_free(tables);
    return ok;
}

bool pg_deferred_check(struct pg_target *connection, struct error *err)
{
    for (struct pg_plan *plan = pg_plans_in_use(connection->plans); plan != NULL;
         plan = plan->next_in_use) {
        bool all = plan->written.size >= MAX_NOTED_BYTES;
        if (plan->written.size > 0 && !check_table(connection, plan, all, err)) {
            return false;
        }
    }
    return connection->unchecked.size == 0 || check_postponed(connection, err);
}
