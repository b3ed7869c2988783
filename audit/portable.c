#include "audit/backend.h"

#include "base/buf.h"
#include "db/portable.h"

static void add_index(const struct portable_table *table, const struct portable_index *index,
                      struct facts *facts)
{
    struct buf value = {0};
    buf_add_text(&value, index->is_unique ? "UNIQUE " : "");
    for (size_t i = 0; i < index->part_count; i++) {
        buf_add_text(&value, i == 0 ? "(" : ", ");
        buf_add_quoted(&value, index->parts[i].column->name, '"');
    }
    buf_add_char(&value, ')');
    facts_add(facts,
              (struct fact){FACT_PORTABLE_INDEX, table->name, index->name, buf_text(&value)});
    buf_free(&value);
}

bool audit_add_portable(struct sql *db, struct facts *facts, struct error *err)
{
    struct portable_schema schema = {0};
    bool ok = sql_begin(db, SQL_READ, err) && sql_finish(db, portable_read(db, &schema, err), err);
    for (const struct portable_table *table = schema.tables; ok && table; table = table->next) {
        for (const struct portable_index *index = table->indexes; index; index = index->next) {
            add_index(table, index, facts);
        }
        for (size_t i = 0; i < table->column_count; i++) {
            const struct portable_column *column = &table->columns[i];
            if (column->sequence != NULL) {
                facts_add(facts, (struct fact){FACT_PORTABLE_IDENTITY, table->name, column->name,
                                               column->sequence});
            }
        }
    }
    portable_free(&schema);
    return ok;
}
