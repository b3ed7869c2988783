/* The operations of targets/scan.h. */
#include "base/mem.h"
#include "db/sqlite/value.h"
#include "targets/sqlite/connection.h"

#include <math.h>
#include <stdlib.h>

struct details {
    struct layout layout;
    struct plan_column *columns; /* For each of the scan's. */
};

static void add_column(struct scan *scan, struct details *details, const char *name,
                       struct plan_column column)
{
    details->columns[scan->column_count] = column;
    scan->columns[scan->column_count++] = (struct column){name, ""};
}

static bool describe(struct scan *scan, const struct url_scheme *source_scheme, struct arena *arena,
                     struct error *err)
{
    (void)source_scheme;
    const struct table *source = &scan->source->table;
    struct details *details = arena_alloc(arena, 1, sizeof *details);
    struct layout *layout = &details->layout;
    if (!layout_read(scan->target->db, source, arena, layout, err)) {
        return false;
    }
    size_t room = source->column_count + layout->column_count;
    bool *is_source = arena_alloc(arena, layout->column_count, sizeof *is_source);
    details->columns = arena_alloc(arena, room, sizeof *details->columns);
    scan->columns = arena_alloc(arena, room, sizeof *scan->columns);
    scan->details = details;
    for (size_t i = 0; i < source->column_count; i++) {
        const struct column *given = &source->columns[i];
        const struct layout_column *column = layout_find(layout, given->name);
        if (column == NULL) {
            return layout_report_missing(layout, given, err);
        }
        is_source[column - layout->columns] = true;
        add_column(scan, details, given->name,
                   (struct plan_column){column, .form = convert_text_form(given->type)});
    }
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct layout_column *column = &layout->columns[i];
        if (!is_source[i] && !column->generated) {
            add_column(scan, details, column->name,
                       (struct plan_column){column, .form = FORM_TEXT});
        }
    }
    return true;
}

/* A numeric column keeps a whole float as an integer, and so cannot be relied on for the sign of
 * zero. Both sides pass through here, so it does not matter just where SQLite draws the line. */
static struct value settle_float(struct value value, enum affinity affinity)
{
    if (value.kind != VALUE_FLOAT) {
        return value;
    }
    if (affinity == AFFINITY_NUMERIC && value.real == trunc(value.real) &&
        fabs(value.real) < 0x1p63) {
        return (struct value){.kind = VALUE_INT, .integer = (int64_t)value.real};
    }
    if (affinity == AFFINITY_REAL && value.real == 0) {
        value.real = 0;
    }
    return value;
}

static sqlite3_stmt *prepare_select(const struct scan *scan, size_t column_count, struct error *err)
{
    const struct details *details = scan->details;
    struct buf text = {0};
    buf_add_text(&text, "SELECT ");
    for (size_t i = 0; i < column_count; i++) {
        buf_add_quoted(&text, details->columns[i].target->name, '"');
        buf_add_text(&text, i + 1 < column_count ? ", " : "");
    }
    buf_add_text(&text, column_count == 0 ? "NULL FROM " : " FROM ");
    buf_add_quoted(&text, details->layout.name, '"');
    /* The rows themselves are in question, not an index's copy of them. */
    buf_add_text(&text, " NOT INDEXED");
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(sqlite_handle(scan->target->db), buf_text(&text), -1, &statement,
                           NULL) != SQLITE_OK) {
        sqlite_fail(scan->target->db, err);
    }
    buf_free(&text);
    return statement;
}

static bool read_rows(const struct scan *scan, size_t column_count, const struct rows_sink *sink,
                      struct error *err)
{
    const struct details *details = scan->details;
    sqlite3_stmt *statement = prepare_select(scan, column_count, err);
    struct value *values = mem_zeroed(column_count + 1, sizeof *values);
    int code = SQLITE_DONE;
    bool ok = statement != NULL;
    while (ok && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        for (size_t i = 0; i < column_count; i++) {
            values[i] = settle_float(sqlite_column_value(statement, (int)i),
                                     details->columns[i].target->affinity);
        }
        ok = sink->row(sink->context, values, err);
    }
    ok = ok && (code == SQLITE_DONE || sqlite_fail(scan->target->db, err));
    sqlite3_finalize(statement);
    free(values);
    return ok;
}

/* What apply would bind, and then what the column's affinity would make of that. */
static struct value stored_form(struct value value, const struct plan_column *column,
                                struct buf *scratch, struct arena *arena)
{
    enum affinity affinity = column->target->affinity;
    struct error refusal;
    if (!convert_value(&value, column->form, affinity, scratch, &refusal)) {
        return (struct value){.kind = VALUE_ABSENT};
    }
    if (value.kind == VALUE_INT && affinity == AFFINITY_TEXT) {
        scratch->size = 0;
        buf_add_format(scratch, "%" PRId64, value.integer);
        value = (struct value){
            .kind = VALUE_TEXT, .size = (uint32_t)scratch->size, .data = scratch->data};
    }
    if ((value.kind == VALUE_TEXT || value.kind == VALUE_BYTES) && value.data == scratch->data) {
        value.data = arena_copy(arena, value.data, value.size);
    }
    return settle_float(value, affinity);
}

static bool convert_rows(const struct scan *scan, struct target *helper, struct value *rows,
                         size_t row_count, struct arena *arena, struct error *err)
{
    (void)err;
    const struct details *details = scan->details;
    size_t width = scan->source->table.column_count;
    struct buf *scratch = &sqlite_target_of(helper)->scratch;
    for (size_t row = 0; row < row_count; row++) {
        struct value *values = rows + row * width;
        for (size_t i = 0; i < width; i++) {
            values[i] = stored_form(values[i], &details->columns[i], scratch, arena);
        }
    }
    return true;
}

const struct scan_ops sqlite_scan_ops = {describe, read_rows, convert_rows, NULL};
