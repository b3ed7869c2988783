#include "targets/postgres/copy_run.h"

#include "targets/postgres/copy_in.h"

#include <string.h>

#define MIN_ROWS 200
#define PIECE_BYTES ((size_t)64 * 1024)

/* A row saves about a microsecond. */
bool pg_copy_run_pays(struct pg_target *connection, size_t count)
{
    return count >= MIN_ROWS && (int64_t)count >= postgres_round_trip_us(connection->base.db);
}

static bool begin_copy(struct pg_target *connection, const struct pg_plan *plan, struct error *err)
{
    struct buf text = {0};
    buf_add_format(&text, "COPY %s", plan->layout.quoted);
    const char *separator = " (";
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if (plan->shape[i] != 0) {
            buf_add_format(&text, "%s%s", separator, plan->columns[i].target->quoted);
            separator = ", ";
        }
    }
    buf_add_text(&text, ") FROM STDIN");
    PGresult *result = postgres_exec(connection->base.db, buf_text(&text));
    bool ok = postgres_expect(connection->base.db, result, PGRES_COPY_IN, err);
    buf_free(&text);
    return ok;
}

static bool add_line(const struct pg_plan *plan, const struct value *row, struct buf *lines,
                     struct buf *scratch, struct error *err)
{
    const char *separator = "";
    for (size_t i = 0; i < plan->source->column_count; i++) {
        if (plan->shape[i] == 0) {
            continue;
        }
        buf_add_text(lines, separator);
        separator = "\t";
        if (!pg_copy_in_add_value(lines, plan->columns[i].target, plan->source->columns[i].type,
                                  &row[i], scratch, err)) {
            return false;
        }
    }
    buf_add_char(lines, '\n');
    return true;
}

static bool send_lines(struct sql *db, const struct pg_plan *plan, const struct fold_step *steps,
                       size_t count, struct error *err)
{
    struct buf lines = {0};
    struct buf scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = add_line(plan, steps[i].change.row, &lines, &scratch, err);
        if (ok && (lines.size >= PIECE_BYTES || i + 1 == count)) {
            ok = postgres_copy_put(db, lines.data, lines.size) || postgres_fail(db, NULL, err);
            lines.size = 0;
        }
    }
    buf_free(&lines);
    buf_free(&scratch);
    return ok;
}

bool pg_copy_run(struct pg_target *connection, struct pg_plan *plan, const struct fold_step *steps,
                 size_t count, struct error *err)
{
    if (!pg_pipeline_finish(connection->pipeline, err) || !begin_copy(connection, plan, err)) {
        return false;
    }
    struct sql *db = connection->base.db;
    PGconn *handle = postgres_handle(db);
    bool ok = send_lines(db, plan, steps, count, err);
    if (PQputCopyEnd(handle, ok ? NULL : "a row was refused") != 1) {
        return ok && postgres_fail(db, NULL, err);
    }
    for (PGresult *result; (result = postgres_next_result(db)) != NULL; PQclear(result)) {
        ok = ok && (PQresultStatus(result) == PGRES_COMMAND_OK || postgres_fail(db, result, err));
    }
    return ok || error_wrap(err, "table %s", plan->layout.name);
}
