/* Makes the file ready for the application: AUTOINCREMENT counters, and full-text indexes. */
#include "audit/virtual_table.h"
#include "target/sqlite/connection.h"

/* Only a table with AUTOINCREMENT has a sequence, and its row appears with its first insert. */
bool sqlite_target_carry_sequence(struct target *target, const struct sequence_value *value,
                                  bool rehearse, bool *exists, struct error *err)
{
    *exists = sqlite_has_autoincrement(target->db, value->name);
    const struct sql_arg *args = SQL_ARGS(sql_text(value->name), sql_int(value->last));
    return !*exists || rehearse ||
           (sql_exec(target->db,
                     "UPDATE sqlite_sequence SET seq = max(seq, $2) WHERE name = $1 COLLATE NOCASE",
                     args, err) &&
            (sql_changed(target->db) > 0 ||
             sql_exec(target->db,
                      "INSERT INTO sqlite_sequence SELECT name, $2 FROM sqlite_schema"
                      " WHERE type = 'table' AND name = $1 COLLATE NOCASE",
                      args, err)));
}

/* The application's triggers keep such an index up, and they do not run for applied changes. */
static bool rebuild_index(struct target *target, const char *table, struct error *err)
{
    char *text = sqlite3_mprintf("INSERT INTO \"%w\" (\"%w\") VALUES ('rebuild')", table, table);
    bool ok = sql_script(target->db, text, err);
    sqlite3_free(text);
    return ok || error_wrap(err, "rebuilding full-text table %s", table);
}

bool sqlite_target_promote(struct target *target, const struct promotion_request *request,
                           struct arena *arena, struct promotion *promotion, struct error *err)
{
    (void)request, (void)arena, (void)promotion;
    struct sql_rows *rows = sql_query(
        target->db, "SELECT name, sql FROM sqlite_schema WHERE type = 'table'", NULL, err);
    bool ok = rows != NULL && sql_begin(target->db, SQL_WRITE, err);
    while (ok && sql_rows_next(rows)) {
        ok = virtual_table_kind(sql_rows_text(rows, 1)) != VIRTUAL_TEXT_INDEX ||
             rebuild_index(target, sql_rows_text(rows, 0), err);
    }
    sql_rows_free(rows);
    return sql_finish(target->db, ok, err);
}
