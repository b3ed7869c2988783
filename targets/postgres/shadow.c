/* Fills a shadow table, and reads it back. It is logged like any other table, so that a crash of
 * the server loses a range only together with the record of it. */
#include "targets/postgres/shadow.h"

#include "base/crash.h"
#include "base/mem.h"
#include "db/postgres/copy_out.h"
#include "db/postgres/row_identity.h"
#include "targets/postgres/copy_in.h"
#include "targets/postgres/loading.h"
#include "targets/postgres/prepare.h"
#include "targets/record.h"

#include <stdlib.h>

struct relay {
    struct sql *db;
    int64_t row_count;
};

static bool pass_data(void *context, const char *data, size_t size, int64_t row_count,
                      struct error *err)
{
    struct relay *relay = context;
    relay->row_count += row_count;
    return pg_copy_in_send(relay->db, data, size, err);
}

bool pg_shadow_copy(struct sql *db, const char *statement, const struct shadow *shadow,
                    const struct table_part *part, int64_t *row_count, struct error *err)
{
    struct relay relay = {.db = db};
    const struct rows_sink sink = {
        .context = &relay,
        .form = part->kind == PART_OLDER_IDS ? ROWS_COPY_TEXT : shadow->form,
        .copy_data = pass_data,
    };
    if (!postgres_expect(db, postgres_exec(db, statement), PGRES_COPY_IN, err) ||
        !shadow->read(shadow->context, part, &sink, err)) {
        return false;
    }
    *row_count += relay.row_count;
    PGresult *result = postgres_answer(db, PQputCopyEnd(postgres_handle(db), NULL) == 1);
    return postgres_expect(db, result, PGRES_COMMAND_OK, err);
}

static char *copy_statement(const struct shadow *shadow, const char *direction)
{
    struct buf out = {0};
    buf_add_format(&out, "COPY %s (", shadow->name);
    postgres_add_columns(&out, &shadow->table->table);
    buf_add_format(&out, ") %s (FORMAT %s)", direction,
                   shadow->form == ROWS_COPY_BINARY ? "binary" : "text");
    return buf_take(&out);
}

bool pg_shadow_add_rows(struct sql *db, const struct shadow *shadow, const struct table_part *part,
                        int64_t *row_count, struct error *err)
{
    char *statement = copy_statement(shadow, "FROM STDIN");
    bool ok = pg_shadow_copy(db, statement, shadow, part, row_count, err);
    free(statement);
    return ok;
}

static bool take_over(struct target *target, struct shadow *shadow, const char *script,
                      struct error *err)
{
    const char *design =
        arena_format(&shadow->arena, "%s%s", script, shadow->storage ? shadow->storage : "");
    int64_t since = 0;
    int64_t row_count = 0;
    if (!pg_shadow_find(target, shadow, design, &since, &row_count, err) ||
        !pg_shadow_resume(target->db, shadow, since, &row_count, err)) {
        return false;
    }
    return (shadow->found_count > 0 || (pg_shadow_forget(target, shadow->table->table.name, err) &&
                                        sql_script(target->db, script, err))) &&
           pg_shadow_store(target, shadow, design, row_count, err);
}

/* Of preparing the real table, only what its functions need to run here is kept. */
static bool open_shadow(struct target *target, struct shadow *shadow,
                        const struct url_scheme *source_scheme, struct error *err)
{
    struct pg_layout layout;
    const char *script = NULL;
    bool ok = pg_prepare_to_load(pg_target_of(target), shadow->table->table.name, &shadow->arena,
                                 &layout, err);
    target_rollback(target);
    if (!ok || !pg_shadow_design(target, &layout, shadow, source_scheme, &script, err)) {
        return false;
    }
    if (script == NULL) {
        return true;
    }
    ok = pg_load_begin_transaction(target, SQL_WRITE, err) && target_check_following(target, err) &&
         take_over(target, shadow, script, err);
    return sql_finish(target->db, ok, err) && CRASH_POINT("shadow.opened");
}

static bool fill(struct target *target, const struct shadow *shadow, struct block_range range,
                 struct error *err)
{
    const struct table_part part = {.kind = PART_ROWS, .range = range};
    int64_t row_count = 0;
    bool ok = pg_load_begin_transaction(target, SQL_WRITE, err) &&
              pg_shadow_add_rows(target->db, shadow, &part, &row_count, err) &&
              pg_shadow_add_range(target, shadow, range, row_count, err);
    return sql_finish(target->db, ok, err) && CRASH_POINT("shadow.range_copied");
}

/* On a connection of its own, since the target's is taking the rows. */
static bool read_back(struct target *target, const struct shadow *shadow,
                      const struct rows_sink *sink, struct error *err)
{
    if (sink->form != shadow->form) {
        error_record(err, ERROR_UNAVAILABLE, "it was altered at the target during the copy");
        return error_hint(err, "run the load again");
    }
    const struct pg_target *connection = pg_target_of(target);
    const struct postgres_options options = {
        .application = PQparameterStatus(postgres_handle(target->db), "application_name"),
        .connect_timeout_ms = connection->lock_timeout_ms,
        .lock_timeout_ms = connection->lock_timeout_ms,
    };
    struct sql *db = postgres_open(&connection->url, &options, err);
    char *statement = copy_statement(shadow, "TO STDOUT");
    bool ok = db != NULL && sql_begin(db, SQL_READ, err) &&
              pg_shadow_check_whole(target, shadow, db, err) &&
              pg_copy_out(db, statement, shadow->table->table.column_count, sink, err);
    free(statement);
    sql_close(db);
    return ok;
}

const struct shadow_ops postgres_shadow_ops = {
    .open = open_shadow,
    .fill = fill,
    .swap = pg_load_begin_swap,
    .read = read_back,
    .drop = pg_shadow_drop,
};
