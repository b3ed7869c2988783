#include "targets/postgres/plain_read.h"

#include "base/buf.h"
#include "db/postgres/copy_out.h"

static const char leaves_query[] = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r'"
                                   " AND oid = ANY (" PG_FAMILY("$1::bigint::oid") ") ORDER BY oid";

bool pg_plain_read(struct sql *db, const struct pg_layout *layout,
                   const struct pg_column *const *columns, size_t count,
                   const struct rows_sink *sink, struct error *err)
{
    struct sql_rows *leaves = sql_query(db, leaves_query, SQL_ARGS(sql_int(layout->oid)), err);
    struct buf text = {0};
    bool ok = leaves != NULL;
    while (ok && sql_rows_next(leaves)) {
        text.size = 0;
        buf_add_format(&text, "COPY %s", sql_rows_text(leaves, 0));
        for (size_t i = 0; i < count; i++) {
            buf_add_format(&text, "%s%s%s", i == 0 ? " (" : ", ", columns[i]->quoted,
                           i + 1 == count ? ")" : "");
        }
        buf_add_text(&text, " TO STDOUT");
        ok = pg_copy_out(db, buf_text(&text), count, sink, err);
    }
    buf_free(&text);
    sql_rows_free(leaves);
    return ok;
}

static bool note_rows(void *context, const char *data, size_t size, int64_t row_count,
                      struct error *err)
{
    (void)data;
    (void)size;
    (void)err;
    bool *has_rows = context;
    *has_rows = *has_rows || row_count > 0;
    return true;
}

bool pg_plain_has_rows(struct sql *db, const struct pg_layout *layout, bool *has_rows,
                       struct error *err)
{
    const struct pg_column *first = NULL;
    for (size_t i = 0; first == NULL && i < layout->column_count; i++) {
        first = layout->columns[i].generated ? NULL : &layout->columns[i];
    }
    *has_rows = false;
    const struct rows_sink sink = {
        .context = has_rows, .form = ROWS_COPY_TEXT, .copy_data = note_rows};
    return pg_plain_read(db, layout, &first, first != NULL ? 1 : 0, &sink, err);
}
