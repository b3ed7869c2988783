/* Deletes the rows of a partition that was truncated at a PostgreSQL source. */
#include "base/mem.h"
#include "targets/sqlite/connection.h"
#include "targets/sqlite/partition_condition.h"

#include <stdlib.h>

static bool delete_rows(struct sql *db, const char *table, struct partition_condition *condition,
                        bool *is_done, struct error *err)
{
    struct buf name = {0};
    buf_add_quoted(&name, table, '"');
    char *doubt = mem_format("SELECT 1 FROM main.%s WHERE %s LIMIT 1", buf_text(&name),
                             buf_text(&condition->unordered));
    char *deletion =
        mem_format("DELETE FROM main.%s WHERE %s", buf_text(&name), buf_text(&condition->rows));
    int64_t is_in_doubt = 0;
    bool ok = sql_query_int(db, doubt, NULL, &is_in_doubt, err);
    *is_done = is_in_doubt == 0;
    ok = ok && (!*is_done || sql_script(db, deletion, err));
    free(deletion);
    free(doubt);
    buf_free(&name);
    return ok;
}

bool sqlite_target_empty_partition(struct target *target, const struct change *change,
                                   bool *is_done, struct error *err)
{
    struct partition_condition condition = {0};
    *is_done = partition_condition_rewrite(change->partition->condition, &condition);
    bool ok = !*is_done || delete_rows(target->db, change->table->name, &condition, is_done, err);
    buf_free(&condition.rows);
    buf_free(&condition.unordered);
    return ok;
}
