#include "targets/copies.h"

#include "base/mem.h"
#include "schema/migrate.h"
#include "targets/backend.h"

#include <stdlib.h>
#include <string.h>

static int compare_copies(const void *a, const void *b)
{
    return strcmp(((const struct table_copy *)a)->table, ((const struct table_copy *)b)->table);
}

bool target_read_copies(struct target *target, struct table_copies *copies, struct error *err)
{
    *copies = (struct table_copies){0};
    /* A read-only connection may be open before anyone has made our tables. */
    enum schema_state schema = SCHEMA_CURRENT;
    if (target->read_only && !schema_inspect(target->db, SCHEMA_TARGET, &schema, err)) {
        return false;
    }
    if (schema == SCHEMA_ABSENT) {
        return true;
    }
    struct sql_rows *rows = sql_query(
        target->db,
        "SELECT table_name, copied_lsn FROM lockstep_copies WHERE mcgname = $1 AND copied_lsn > 0",
        SQL_ARGS(sql_text(target->group)), err);
    if (rows == NULL) {
        return false;
    }
    copies->items = mem_zeroed(sql_rows_count(rows), sizeof *copies->items);
    while (sql_rows_next(rows)) {
        copies->items[copies->count++] =
            (struct table_copy){mem_strdup(sql_rows_text(rows, 0)), sql_rows_int(rows, 1)};
    }
    sql_rows_free(rows);
    /* Not ORDER BY: a database's collation need not agree with strcmp. */
    qsort(copies->items, copies->count, sizeof *copies->items, compare_copies);
    return true;
}

bool target_store_copy(struct target *target, lsn_t lsn, struct error *err)
{
    return sql_exec(target->db,
                    "INSERT INTO lockstep_copies (mcgname, table_name, copied_lsn)"
                    " VALUES ($1, $2, $3) ON CONFLICT (mcgname, table_name)"
                    " DO UPDATE SET copied_lsn = excluded.copied_lsn",
                    SQL_ARGS(sql_text(target->group), sql_text(target->copying), sql_int(lsn)),
                    err);
}

bool target_forget_copy(struct target *target, const char *table, struct error *err)
{
    if (!sql_begin(target->db, SQL_WRITE, err)) {
        return false;
    }
    bool ok =
        sql_exec(target->db,
                 "INSERT INTO lockstep_copies (mcgname, table_name, copied_lsn) VALUES ($1, $2, 0)"
                 " ON CONFLICT (mcgname, table_name) DO UPDATE SET copied_lsn = 0",
                 SQL_ARGS(sql_text(target->group), sql_text(table)), err);
    return sql_finish(target->db, ok, err);
}

bool target_awaits_copy(struct target *target, const char *table, bool *awaits, struct error *err)
{
    return sql_query_bool(target->db,
                          "SELECT count(*) FROM lockstep_copies"
                          " WHERE mcgname = $1 AND table_name = $2 AND copied_lsn = 0",
                          SQL_ARGS(sql_text(target->group), sql_text(table)), awaits, err);
}
