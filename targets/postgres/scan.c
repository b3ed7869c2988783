/* The operations of targets/scan.h. The stored form of a value is the text that the server writes
 * for it. Between columns of one type that is the source's text; for any other, the server is asked
 * to read what apply would send and to write it again. */
#include "base/mem.h"
#include "base/text.h"
#include "db/postgres/copy_out.h"
#include "db/postgres/hash_answer.h"
#include "message/money.h"
#include "targets/backend.h"
#include "targets/missing_column.h"
#include "targets/postgres/convert.h"
#include "targets/postgres/plain_read.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_USER_OID 16384

struct details {
    struct pg_layout layout;
    const struct pg_column **columns; /* For each of the scan's. */
    bool reads_plainly;               /* See plain_read.h. */
    bool *converted;                  /* For each of the source's. */
};

/* The values of one column that wait for the server. */
struct question {
    struct sql *db;
    const char *statement;
    struct value **values;
    struct arena *arena;
};

static void add_column(struct scan *scan, struct details *details, const struct pg_column *column)
{
    details->columns[scan->column_count] = column;
    scan->columns[scan->column_count++] = (struct column){column->name, ""};
}

static bool describe(struct scan *scan, const struct url_scheme *source_scheme, struct arena *arena,
                     struct error *err)
{
    const struct table *source = &scan->source->table;
    struct details *details = arena_alloc(arena, 1, sizeof *details);
    struct pg_layout *layout = &details->layout;
    if (!pg_layout_read(scan->target->db, source->name, arena, layout, err)) {
        return false;
    }
    size_t room = source->column_count + layout->column_count;
    bool *is_source = arena_alloc(arena, layout->column_count, sizeof *is_source);
    details->columns = (const struct pg_column **)arena_alloc(arena, room, sizeof(void *));
    details->converted = arena_alloc(arena, source->column_count, sizeof *details->converted);
    scan->columns = arena_alloc(arena, room, sizeof *scan->columns);
    scan->details = details;
    bool has_code = layout->code.role != NULL && source_scheme == &url_postgres;
    details->reads_plainly = has_code && layout->code.in_reads;
    scan->can_hash = !details->reads_plainly && source->column_count > 0;
    for (size_t i = 0; i < source->column_count; i++) {
        const struct column *given = &source->columns[i];
        const struct pg_column *column = pg_layout_find(layout, given->name);
        if (column == NULL) {
            return target_fail_missing_column(layout->name, given->name, given->type, err);
        }
        if (column->generated && details->reads_plainly) {
            return error_set(err, ERROR_INCONSISTENT,
                             "table %s: generated column \"%s\" cannot be read without running the "
                             "code of role %s",
                             layout->name, column->name, layout->code.role);
        }
        is_source[column - layout->columns] = true;
        details->converted[i] = source_scheme != &url_postgres || money_is_type(given->type) ||
                                !text_equal(column->type, given->type);
        scan->can_hash = scan->can_hash && !details->converted[i];
        /* A cast to a user's type can run its owner's code. */
        if (has_code && column->type_oid >= FIRST_USER_OID) {
            details->converted[i] = false;
        }
        add_column(scan, details, column);
    }
    for (size_t i = 0; i < layout->column_count; i++) {
        if (!is_source[i] && !layout->columns[i].generated) {
            add_column(scan, details, &layout->columns[i]);
        }
    }
    return true;
}

static bool read_rows(const struct scan *scan, size_t column_count, const struct rows_sink *sink,
                      struct error *err)
{
    const struct details *details = scan->details;
    struct buf text = {0};
    buf_add_text(&text, "COPY (SELECT");
    for (size_t i = 0; i < column_count; i++) {
        buf_add_format(&text, "%s %s", i > 0 ? "," : "", details->columns[i]->quoted);
    }
    buf_add_format(&text, " FROM %s) TO STDOUT", details->layout.rows);
    /* The rollback gives up the locks on the table's indexes, of which a view of thousands of
     * tables would gather more than the server has room for. */
    struct sql *db = scan->target->db;
    bool ok = sql_script(db, "SAVEPOINT scan; SET LOCAL enable_seqscan = on", err) &&
              (details->reads_plainly
                   ? pg_plain_read(db, &details->layout, details->columns, column_count, sink, err)
                   : pg_copy_out(db, buf_text(&text), column_count, sink, err)) &&
              sql_script(db, "ROLLBACK TO scan; RELEASE scan", err);
    buf_free(&text);
    return ok;
}

static bool hash_rows(const struct scan *scan, const struct hash_query *query,
                      const struct rows_sink *sink, struct error *err)
{
    const struct pg_layout *layout = &((const struct details *)scan->details)->layout;
    const struct pg_hashed_table table = {layout->oid, layout->rows, scan->source};
    struct sql *db = scan->target->db;
    return sql_script(db, "SAVEPOINT scan", err) && pg_hash_answer(db, &table, query, sink, err) &&
           sql_script(db, "ROLLBACK TO scan; RELEASE scan", err);
}

static void write_array(struct buf *out, struct value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buf_add_text(out, i > 0 ? ",\"" : "{\"");
        for (size_t at = 0; at < values[i]->size; at++) {
            char c = values[i]->data[at];
            if (c == '"' || c == '\\') {
                buf_add_char(out, '\\');
            }
            buf_add_char(out, c);
        }
        buf_add_char(out, '"');
    }
    buf_add_char(out, '}');
}

static bool ask(const struct question *question, size_t first, size_t count, struct error *err)
{
    struct buf array = {0};
    write_array(&array, question->values + first, count);
    const char *parameter = buf_text(&array);
    PGresult *result = postgres_answer(
        question->db, PQsendQueryParams(postgres_handle(question->db), question->statement, 1, NULL,
                                        &parameter, NULL, NULL, 0));
    bool ok = PQresultStatus(result) == PGRES_TUPLES_OK || postgres_fail(question->db, result, err);
    for (int i = 0; ok && i < PQntuples(result); i++) {
        struct value *value = question->values[first + (size_t)i];
        value->size = (uint32_t)PQgetlength(result, i, 0);
        value->data = arena_copy(question->arena, PQgetvalue(result, i, 0), value->size);
    }
    PQclear(result);
    buf_free(&array);
    return ok;
}

/* One value that the server refuses fails the whole question, so the step halves until that value
 * is alone, and grows again after it. */
static bool ask_all(const struct question *question, size_t count, struct error *err)
{
    for (size_t first = 0, step = count; first < count;) {
        step = step < count - first ? step : count - first;
        if (ask(question, first, step, err)) {
            first += step;
            step *= 2;
        } else if (error_is_transient(err)) {
            return false;
        } else if (step > 1) {
            step /= 2;
        } else {
            *question->values[first++] = (struct value){.kind = VALUE_ABSENT};
        }
    }
    return true;
}

/* Whether the server would write this value just as pg_convert does. */
static bool is_final(const struct pg_column *column, const struct value *given)
{
    return !column->is_array && ((column->family == PG_INTEGER && given->kind == VALUE_INT) ||
                                 (column->family == PG_BYTEA && given->kind == VALUE_BYTES) ||
                                 column->family == PG_VARCHAR || text_equal(column->type, "text"));
}

static bool convert_column(const struct scan *scan, size_t index, struct question *question,
                           struct value *rows, size_t row_count, struct error *err)
{
    const struct table *source = &scan->source->table;
    const struct pg_column *column = ((const struct details *)scan->details)->columns[index];
    struct buf text = {0};
    size_t count = 0;
    for (size_t row = 0; row < row_count; row++) {
        struct value *value = &rows[row * source->column_count + index];
        struct error refusal;
        text.size = 0;
        if (value->kind == VALUE_NULL) {
            continue;
        }
        if (!pg_convert(column, source->columns[index].type, value, &text, &refusal)) {
            *value = (struct value){.kind = VALUE_ABSENT};
            continue;
        }
        if (!is_final(column, value)) {
            question->values[count++] = value;
        }
        *value = (struct value){.kind = VALUE_TEXT,
                                .size = (uint32_t)text.size,
                                .data = arena_copy(question->arena, buf_text(&text), text.size)};
    }
    buf_free(&text);
    question->statement =
        arena_format(question->arena, "SELECT v::%s FROM unnest($1::text[]) v", column->type);
    return ask_all(question, count, err);
}

static bool convert_rows(const struct scan *scan, struct target *helper, struct value *rows,
                         size_t row_count, struct arena *arena, struct error *err)
{
    const struct details *details = scan->details;
    struct question question = {
        .db = helper->db,
        .values = (struct value **)arena_alloc(arena, row_count, sizeof(void *)),
        .arena = arena,
    };
    for (size_t i = 0; i < scan->source->table.column_count; i++) {
        if (details->converted[i] && !convert_column(scan, i, &question, rows, row_count, err)) {
            return false;
        }
    }
    return true;
}

const struct scan_ops postgres_scan_ops = {describe, read_rows, convert_rows, hash_rows};
