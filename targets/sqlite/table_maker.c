/* Makes tables from the definitions that they carry, as it would a PostgreSQL source's. */
#include "targets/missing_tables.h"
#include "targets/sqlite/connection.h"
#include "targets/translation.h"

static struct sql_rows *list_columns(struct target *target, const char *table, struct error *err)
{
    return sql_query(target->db,
                     "SELECT name FROM pragma_table_xinfo($1, 'main') WHERE hidden <> 1",
                     SQL_ARGS(sql_text(table)), err);
}

static bool prepare(struct target *target, struct error *err)
{
    (void)err;
    plan_cache_clear(&sqlite_target_of(target)->plans);
    return true;
}

static bool create_table(struct target *target, const struct portable_table *table,
                         size_t schema_size, struct error *err)
{
    (void)schema_size;
    struct buf sql = {0};
    struct portable_schema omissions = {0};
    bool ok = sqlite_translator.write_table(&sql, table, &omissions, err) &&
              sql_script(target->db, buf_text(&sql), err);
    portable_free(&omissions);
    buf_free(&sql);
    return ok;
}

static bool add_column(struct target *target, const char *table, const struct column *column,
                       struct error *err)
{
    struct buf sql = {0};
    buf_add_text(&sql, "ALTER TABLE main.");
    buf_add_quoted(&sql, table, '"');
    buf_add_text(&sql, " ADD COLUMN ");
    layout_add_column(&sql, column);
    bool ok = sql_script(target->db, buf_text(&sql), err);
    buf_free(&sql);
    return ok;
}

const struct table_maker sqlite_table_maker = {list_columns, prepare, create_table, add_column};
