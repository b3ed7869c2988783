/* libpq reports a refused row only when its COPY is ended, so a table goes as a series of them. */
#include "targets/postgres/copy_in.h"

#include "base/mem.h"
#include "targets/naming.h"
#include "targets/postgres/convert.h"
#include "targets/postgres/copy_form.h"
#include "targets/postgres/sandbox.h"
#include "targets/postgres/staging.h"

#include <stdlib.h>
#include <string.h>

#define PASSED_BYTES_PER_COPY (64 * MEBIBYTE)
#define CONVERTED_BYTES_PER_COPY MEBIBYTE
#define MESSAGE_BYTES MEBIBYTE

struct pg_copy_in {
    struct sql *db;
    const struct definition *definition;
    const struct pg_column **columns; /* For each of the source's. */
    enum rows_form form;
    char *statement; /* NULL if no column is written. */
    const struct pg_layout *layout;
    const char *role; /* As whom the rows are written in the sandbox; or NULL. */
    char *unstage;    /* Then this follows each COPY. */
    bool open;
    size_t sent_bytes; /* In the open COPY. */

    /* Converted rows that wait for the next COPY, and their keys, each ended by a NUL. */
    struct buf lines;
    struct buf keys;
    struct buf scratch;
    struct value *key;
};

/* The server's context reads: COPY accounts, line 3, column balance: "x". */
static void explain(struct pg_copy_in *copy, const PGresult *result, struct error *err)
{
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    const char *line = context != NULL ? strstr(context, ", line ") : NULL;
    if (line == NULL) {
        return;
    }
    char *rest = NULL;
    long number = strtol(line + strlen(", line "), &rest, 10);
    if (strncmp(rest, ", column ", strlen(", column ")) == 0) {
        rest += strlen(", column ");
        error_record_context(err, "column \"%.*s\"", (int)strcspn(rest, ":"), rest);
    }
    for (size_t at = 0; at < copy->keys.size; at += strlen(copy->keys.data + at) + 1) {
        if (--number == 0) {
            error_record_context(err, "row %s", copy->keys.data + at);
        }
    }
}

static bool begin_copy(struct pg_copy_in *copy, struct error *err)
{
    PGresult *result = postgres_exec(copy->db, copy->statement);
    copy->open = postgres_expect(copy->db, result, PGRES_COPY_IN, err);
    copy->sent_bytes = 0;
    return copy->open;
}

/* In pieces, as libpq and the server each hold a whole message. */
bool pg_copy_in_send(struct sql *db, const char *data, size_t size, struct error *err)
{
    for (size_t at = 0; at < size; at += MESSAGE_BYTES) {
        size_t piece = size - at < MESSAGE_BYTES ? size - at : MESSAGE_BYTES;
        if (!postgres_copy_put(db, data + at, piece)) {
            return postgres_fail(db, NULL, err);
        }
    }
    return true;
}

static bool send_data(struct pg_copy_in *copy, const char *data, size_t size, struct error *err)
{
    copy->sent_bytes += size;
    return pg_copy_in_send(copy->db, data, size, err);
}

/* A `reason` makes the server fail the COPY. */
static bool end_copy(struct pg_copy_in *copy, const char *reason, struct error *err)
{
    PGconn *connection = postgres_handle(copy->db);
    copy->open = false;
    if (PQputCopyEnd(connection, reason) != 1) {
        return postgres_fail(copy->db, NULL, err);
    }
    bool ok = true;
    for (PGresult *result; (result = postgres_next_result(copy->db)) != NULL; PQclear(result)) {
        if (ok && PQresultStatus(result) != PGRES_COMMAND_OK) {
            ok = postgres_fail(copy->db, result, err);
            explain(copy, result, err);
        }
    }
    return ok && (copy->unstage == NULL || sql_script(copy->db, copy->unstage, err));
}

static bool pass_data(void *context, const char *data, size_t size, int64_t row_count,
                      struct error *err)
{
    static const char header[19] = "PGCOPY\n\377\r\n";
    static const char trailer[2] = {'\377', '\377'};
    struct pg_copy_in *copy = context;
    (void)row_count;
    if (copy->sent_bytes >= PASSED_BYTES_PER_COPY) {
        bool binary = copy->form == ROWS_COPY_BINARY;
        if (!send_data(copy, trailer, binary ? sizeof trailer : 0, err) ||
            !end_copy(copy, NULL, err) || !begin_copy(copy, err) ||
            !send_data(copy, header, binary ? sizeof header : 0, err)) {
            return false;
        }
    }
    return send_data(copy, data, size, err);
}

static bool send_lines(struct pg_copy_in *copy, struct error *err)
{
    bool ok = true;
    if (copy->statement == NULL) {
        /* COPY cannot be told to write no column. Each line is then one byte. */
        char *insert = mem_format("INSERT INTO %s SELECT FROM generate_series(1, %zu)",
                                  copy->layout->quoted, copy->lines.size);
        ok = pg_sandbox_script(copy->db, copy->role, copy->layout->oid, insert, err);
        free(insert);
    } else if (copy->lines.size > 0) {
        ok = begin_copy(copy, err) && send_data(copy, copy->lines.data, copy->lines.size, err) &&
             end_copy(copy, NULL, err);
    }
    copy->lines.size = 0;
    copy->keys.size = 0;
    return ok;
}

/* A row of a table with no key is known by its first values. */
static const char *add_key(struct pg_copy_in *copy, const struct value *values)
{
    const struct definition *definition = copy->definition;
    struct buf *keys = &copy->keys;
    size_t start = keys->size;
    for (size_t i = 0; i < definition->key_count; i++) {
        copy->key[definition->key[i]] = values[definition->key[i]];
    }
    target_add_shown_key(keys, &definition->table, definition->key_count > 0 ? copy->key : values);
    buf_add_char(keys, '\0');
    return keys->data + start;
}

static void add_escaped(struct buf *out, const char *text)
{
    static const char special[] = "\\\t\n\r";
    static const char letters[] = "\\tnr";
    for (;;) {
        size_t plain = strcspn(text, special);
        buf_add(out, text, plain);
        text += plain;
        if (*text == '\0') {
            return;
        }
        buf_add_char(out, '\\');
        buf_add_char(out, letters[strchr(special, *text) - special]);
        text++;
    }
}

bool pg_copy_in_add_value(struct buf *line, const struct pg_column *column, const char *source_type,
                          const struct value *value, struct buf *scratch, struct error *err)
{
    scratch->size = 0;
    if (value->kind == VALUE_NULL) {
        buf_add_text(line, "\\N");
    } else if (pg_convert(column, source_type, value, scratch, err)) {
        add_escaped(line, buf_text(scratch));
    } else {
        return false;
    }
    return true;
}

static bool convert_row(void *context, const struct value *values, struct error *err)
{
    struct pg_copy_in *copy = context;
    const struct table *table = &copy->definition->table;
    const char *key = add_key(copy, values);
    const char *separator = "";
    for (size_t i = 0; i < table->column_count; i++) {
        if (copy->columns[i]->generated) {
            continue;
        }
        buf_add_text(&copy->lines, separator);
        separator = "\t";
        if (!pg_copy_in_add_value(&copy->lines, copy->columns[i], table->columns[i].type,
                                  &values[i], &copy->scratch, err)) {
            error_record_hint(err, "change the value at the source or the column's type at the "
                                   "target, and load again");
            return error_wrap(err, "row %s", key);
        }
    }
    buf_add_char(&copy->lines, '\n');
    return copy->lines.size + copy->keys.size < CONVERTED_BYTES_PER_COPY || send_lines(copy, err);
}

static bool find_columns(struct pg_copy_in *copy, const struct pg_layout *layout, struct error *err)
{
    const struct table *table = &copy->definition->table;
    for (size_t i = 0; i < table->column_count; i++) {
        copy->columns[i] = pg_layout_find(layout, table->columns[i].name);
        if (copy->columns[i] == NULL) {
            error_record(err, ERROR_FAILED, "the target's table has no column \"%s\"",
                         table->columns[i].name);
            return error_hint(
                err, "add it to %s at the target (the source has it as %s), and load again",
                layout->quoted, table->columns[i].type);
        }
    }
    return true;
}

static char *write_statement(const struct pg_copy_in *copy, bool freeze)
{
    struct buf names = {0};
    for (size_t i = 0; i < copy->definition->table.column_count; i++) {
        if (!copy->columns[i]->generated) {
            buf_add_format(&names, "%s%s", names.size > 0 ? ", " : "", copy->columns[i]->quoted);
        }
    }
    char *statement =
        names.size == 0
            ? NULL
            : mem_format("COPY %s (%s) FROM STDIN (FORMAT %s, FREEZE %s)", copy->layout->quoted,
                         buf_text(&names), copy->form == ROWS_COPY_BINARY ? "binary" : "text",
                         freeze ? "on" : "off");
    buf_free(&names);
    return statement;
}

static bool stage_if_due(struct pg_copy_in *copy, struct error *err)
{
    size_t count = copy->definition->table.column_count;
    copy->role = pg_staging_role(copy->layout, copy->columns, count);
    if (copy->role == NULL || copy->statement == NULL) {
        return true;
    }
    copy->form = copy->form == ROWS_COPY_BINARY ? ROWS_COPY_TEXT : copy->form;
    free(copy->statement);
    copy->statement = mem_strdup(PG_STAGING_COPY);
    copy->unstage = pg_staging_begin(copy->db, copy->layout, copy->columns, count, err);
    return copy->unstage != NULL;
}

struct pg_copy_in *pg_copy_in_new(struct sql *db, const struct pg_layout *layout,
                                  const struct definition *table,
                                  const struct url_scheme *source_scheme, bool freeze,
                                  struct rows_sink *sink, struct error *err)
{
    size_t room = table->table.column_count + 1;
    struct pg_copy_in *copy = mem_zeroed(1, sizeof *copy);
    copy->db = db;
    copy->definition = table;
    copy->layout = layout;
    copy->columns = (const struct pg_column **)mem_zeroed(room, sizeof(void *));
    copy->key = mem_zeroed(room, sizeof *copy->key);
    bool ok = find_columns(copy, layout, err);
    if (ok) {
        copy->form = pg_copy_form(&table->table, copy->columns, source_scheme);
        copy->statement = write_statement(copy, freeze);
        ok = stage_if_due(copy, err) && (copy->form == ROWS_VALUES || begin_copy(copy, err));
    }
    if (!ok) {
        pg_copy_in_free(copy);
        return NULL;
    }
    *sink = (struct rows_sink){
        .context = copy, .form = copy->form, .row = convert_row, .copy_data = pass_data};
    return copy;
}

bool pg_copy_in_finish(struct pg_copy_in *copy, struct error *err)
{
    return copy->form == ROWS_VALUES ? send_lines(copy, err) : end_copy(copy, NULL, err);
}

void pg_copy_in_free(struct pg_copy_in *copy)
{
    if (copy == NULL) {
        return;
    }
    if (copy->open) {
        struct error ignored;
        (void)end_copy(copy, "the copy was cancelled", &ignored);
    }
    buf_free(&copy->lines);
    buf_free(&copy->keys);
    buf_free(&copy->scratch);
    free(copy->key);
    free((void *)copy->columns);
    free(copy->statement);
    free(copy->unstage);
    free(copy);
}
