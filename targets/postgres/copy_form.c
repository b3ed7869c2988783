#include "targets/postgres/copy_form.h"

#include "base/mem.h"
#include "base/text.h"
#include "message/money.h"

#include <string.h>

/* Built-in types whose binary form holds no OID of one database, and has the same meaning in every
 * version. Not so interval: what is infinity from 17 on, earlier servers read as a number. */
static bool is_portable(const struct pg_column *column)
{
    static const char *const types[] = {
        "boolean",
        "smallint",
        "integer",
        "bigint",
        "real",
        "double precision",
        "numeric",
        "text",
        "character varying",
        "bpchar",
        "bytea",
        "uuid",
        "date",
        "time without time zone",
        "time with time zone",
        "timestamp without time zone",
        "timestamp with time zone",
        "json",
        "jsonb",
        "inet",
        "cidr",
        "macaddr",
    };
    size_t size = strcspn(column->bare_type, "[");
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strlen(types[i]) == size && text_starts_with(column->bare_type, types[i])) {
            return true;
        }
    }
    return false;
}

/* Into a column of another type the server could round a value without a word, so each must then
 * pass pg_convert. So must money, which two servers may count in different coins. */
enum rows_form pg_copy_form(const struct table *table, const struct pg_column *const *columns,
                            const struct url_scheme *source_scheme)
{
    if (source_scheme != &url_postgres || table->column_count == 0 || money_is_in(table)) {
        return ROWS_VALUES;
    }
    enum rows_form form = ROWS_COPY_BINARY;
    for (size_t i = 0; i < table->column_count; i++) {
        if (columns[i]->generated || !text_equal(columns[i]->type, table->columns[i].type)) {
            return ROWS_VALUES;
        }
        if (!is_portable(columns[i])) {
            form = ROWS_COPY_TEXT;
        }
    }
    return form;
}
