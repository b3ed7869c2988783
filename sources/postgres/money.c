#include "sources/postgres/money.h"

#include "db/postgres/copy_out.h"
#include "db/postgres/money.h"
#include "message/money.h"

struct copy {
    const struct table *table;
    const struct rows_sink *sink;
    int scale;
    struct arena arena;
};

bool money_read_change(struct money_reader *reader, struct sql *source, struct change *change,
                       struct error *err)
{
    if (change->table == reader->plain || !money_is_in(change->table)) {
        reader->plain = change->table;
        return true;
    }
    if (!reader->knows_scale && !postgres_money_scale(source, &reader->scale, err)) {
        return false;
    }
    reader->knows_scale = true;
    arena_reset(&reader->arena);
    change->key = money_row_to_amounts(change->table, change->key, reader->scale, &reader->arena);
    change->row = money_row_to_amounts(change->table, change->row, reader->scale, &reader->arena);
    return true;
}

static bool take_row(void *context, const struct value *values, struct error *err)
{
    struct copy *copy = context;
    arena_reset(&copy->arena);
    return copy->sink->row(copy->sink->context,
                           money_row_to_amounts(copy->table, values, copy->scale, &copy->arena),
                           err);
}

bool money_copy_out(struct sql *source, const char *statement, const struct table *table,
                    const struct rows_sink *sink, struct error *err)
{
    if (!money_is_in(table)) {
        return pg_copy_out(source, statement, table->column_count, sink, err);
    }
    if (sink->form != ROWS_VALUES) {
        return error_set(err, ERROR_FAILED, "money cannot be copied unparsed");
    }
    struct copy copy = {.table = table, .sink = sink};
    const struct rows_sink converter = {.context = &copy, .form = ROWS_VALUES, .row = take_row};
    bool ok = postgres_money_scale(source, &copy.scale, err) &&
              pg_copy_out(source, statement, table->column_count, &converter, err);
    arena_free(&copy.arena);
    return ok;
}
