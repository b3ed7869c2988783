#include "base/mem.h"
#include "targets/record.h"
#include "targets/stored.h"

#include <stdlib.h>
#include <string.h>

static int compare_copies(const void *a, const void *b)
{
    return strcmp(((const struct table_copy *)a)->table, ((const struct table_copy *)b)->table);
}

bool stored_read_copies(struct target *target, struct table_copies *copies, struct error *err)
{
    bool exist = false;
    bool ok = stored_tables_exist(target, &exist, err);
    if (!ok || !exist) {
        return ok;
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

bool stored_store_copy(struct target *target, const char *table, lsn_t lsn, struct error *err)
{
    return target_check_following(target, err) &&
           sql_exec(target->db,
                    "INSERT INTO lockstep_copies (mcgname, table_name, copied_lsn)"
                    " VALUES ($1, $2, $3) ON CONFLICT (mcgname, table_name)"
                    " DO UPDATE SET copied_lsn = excluded.copied_lsn",
                    SQL_ARGS(sql_text(target->group), sql_text(table), sql_int(lsn)), err);
}

bool target_store_copy(struct target *target, lsn_t lsn, struct error *err)
{
    return stored_store_copy(target, target->copying, lsn, err);
}

bool stored_record_copy(struct target *target, const char *table, lsn_t lsn, struct error *err)
{
    return sql_begin(target->db, SQL_WRITE, err) &&
           sql_finish(target->db, stored_store_copy(target, table, lsn, err), err);
}

static bool delete_copy(struct target *target, const char *table, struct error *err)
{
    return sql_exec(target->db,
                    "DELETE FROM lockstep_copies WHERE mcgname = $1 AND table_name = $2",
                    SQL_ARGS(sql_text(target->group), sql_text(table)), err);
}

bool stored_follow_effect(struct target *target, const struct schema_effect *effect,
                          struct error *err)
{
    switch (effect->kind) {
    case EFFECT_TABLE_CREATED:
        return stored_store_copy(target, effect->table, target->barrier_lsn, err);
    case EFFECT_TABLE_DROPPED:
        return delete_copy(target, effect->table, err);
    case EFFECT_TABLE_RENAMED:
        return delete_copy(target, effect->new_name, err) &&
               sql_exec(target->db,
                        "UPDATE lockstep_copies SET table_name = $3"
                        " WHERE mcgname = $1 AND table_name = $2",
                        SQL_ARGS(sql_text(target->group), sql_text(effect->table),
                                 sql_text(effect->new_name)),
                        err);
    default:
        return true;
    }
}

bool stored_awaits_copy(struct target *target, const char *table, bool *awaits, struct error *err)
{
    return sql_query_bool(target->db,
                          "SELECT count(*) FROM lockstep_copies"
                          " WHERE mcgname = $1 AND table_name = $2 AND copied_lsn = 0",
                          SQL_ARGS(sql_text(target->group), sql_text(table)), awaits, err);
}
