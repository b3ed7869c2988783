#include "db/postgres/row_identity.h"

void postgres_add_columns(struct buf *out, const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        buf_add_text(out, i > 0 ? ", " : "");
        buf_add_quoted(out, table->columns[i].name, '"');
    }
}

void postgres_add_row_identity(struct buf *out, const struct definition *table)
{
    if (table->key_count == 0) {
        buf_add_text(out, "encode(sha256(textsend(ROW(");
        postgres_add_columns(out, &table->table);
        buf_add_text(out, ")::text)), 'base64')");
        return;
    }
    buf_add_text(out, "ROW(");
    for (size_t i = 0; i < table->key_count; i++) {
        buf_add_text(out, i > 0 ? ", " : "");
        buf_add_quoted(out, table->table.columns[table->key[i]].name, '"');
    }
    buf_add_text(out, ")::text");
}
