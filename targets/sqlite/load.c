/* Copies a table. Its rows take the path of captured inserts, so that a later change finds each
 * value just as it would have stored it. */
#include "targets/sqlite/connection.h"

bool sqlite_target_has_rows(struct target *target, const char *table, bool *has_rows,
                            struct error *err)
{
    bool exists = false;
    if (!sqlite_target_has_table(target, table, &exists, err)) {
        return false;
    }
    struct buf text = {0};
    buf_add_text(&text, "SELECT 1 FROM ");
    buf_add_quoted(&text, table, '"');
    buf_add_text(&text, " LIMIT 1");
    *has_rows = false;
    bool ok = !exists || sql_query_bool(target->db, buf_text(&text), NULL, has_rows, err);
    buf_free(&text);
    return ok || error_wrap(err, "table %s", table);
}

/* Two tables of a PostgreSQL source can differ in case alone. */
static bool check_no_namesake(struct target *target, const char *table, struct error *err)
{
    struct sql_rows *rows = sql_query(target->db,
                                      "SELECT table_name FROM lockstep_copies WHERE mcgname = $1"
                                      " AND table_name = $2 COLLATE NOCASE AND table_name <> $2"
                                      " AND copied_lsn > 0",
                                      SQL_ARGS(sql_text(target->group), sql_text(table)), err);
    if (rows == NULL) {
        return false;
    }
    bool ok = !sql_rows_next(rows);
    if (!ok) {
        error_record(
            err, ERROR_INPUT,
            "tables \"%s\" and \"%s\" have the same name in SQLite, which ignores letter case",
            sql_rows_text(rows, 0), table);
        error_record_hint(err, "rename one at the source, or add it to ignore_tables");
    }
    sql_rows_free(rows);
    return ok;
}

static bool check_empty(struct target *target, const char *table, struct error *err)
{
    bool has_rows = false;
    if (!sqlite_target_has_rows(target, table, &has_rows, err)) {
        return false;
    }
    if (has_rows) {
        error_record(err, ERROR_INPUT, "table %s already has rows in the target", table);
        return error_hint(err, "to replace them, load with --truncate");
    }
    return true;
}

static bool insert_row(void *context, const struct value *values, struct error *err)
{
    struct sqlite_target *connection = context;
    struct change insert = {.op = CHANGE_INSERT, .table = &connection->copied, .row = values};
    return sqlite_target_apply_all(&connection->base, &insert, 1, err);
}

bool sqlite_target_load_begin(struct target *target, const struct definition *table,
                              const struct url_scheme *source_scheme, bool replace,
                              struct rows_sink *sink, struct error *err)
{
    struct sqlite_target *connection = sqlite_target_of(target);
    /* Plans go by table id, and this table has none: it has the cache to itself. */
    plan_cache_clear(&connection->plans);
    connection->copied = table->table;
    connection->copied.id = 0;
    *sink = (struct rows_sink){.context = connection, .form = ROWS_VALUES, .row = insert_row};
    if (source_scheme == &url_sqlite) {
        arena_reset(&connection->copied_arena);
        connection->copied = table_with_rowid(&connection->copied, &connection->copied_arena);
        sink->form = ROWS_VALUES_AND_ROWID;
    }
    if (!sql_begin(target->db, SQL_WRITE, err) || !sqlite_target_copy_log_triggers(target, err) ||
        !check_no_namesake(target, table->table.name, err)) {
        return false;
    }
    struct change truncate = {.op = CHANGE_TRUNCATE, .table = &connection->copied};
    return replace ? sqlite_target_apply_all(target, &truncate, 1, err)
                   : check_empty(target, table->table.name, err);
}

bool sqlite_target_load_commit(struct target *target, lsn_t lsn, struct error *err)
{
    plan_cache_clear(&sqlite_target_of(target)->plans);
    if (!sql_finish(target->db, target_store_copy(target, lsn, err), err)) {
        return false;
    }
    /* The log has grown as large as the table. The copy stands whether or not it can be emptied. */
    struct error ignored;
    (void)sqlite_checkpoint(target->db, &ignored);
    return true;
}
