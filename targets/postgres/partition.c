/* Empties the target's namesake of a partition that was truncated at the source. */
#include "base/mem.h"
#include "targets/postgres/prepare.h"
#include "targets/postgres/sandbox.h"

#include <stdlib.h>

bool pg_target_empty_partition(struct target *target, const struct change *change, bool *is_done,
                               struct error *err)
{
    struct sql *db = target->db;
    int64_t root = 0;
    struct sql_rows *found = NULL;
    if (pg_pipeline_finish(pg_target_of(target)->pipeline, err) &&
        postgres_find_table(db, change->table->name, &root, NULL, err)) {
        found =
            sql_query(db,
                      "SELECT relid::text, relid::oid::int8 FROM pg_partition_tree($1::int8::oid)"
                      " WHERE level > 0 AND relid::text = $2",
                      SQL_ARGS(sql_int(root), sql_text(change->partition->name)), err);
    }
    bool ok = found != NULL;
    *is_done = ok && sql_rows_next(found);
    if (*is_done) {
        /* Not TRUNCATE, for the reasons that hold for a whole table. */
        char *statement = mem_format("DELETE FROM %s", sql_rows_text(found, 0));
        struct arena arena = {0};
        struct pg_layout layout;
        ok = pg_prepare_to_apply(pg_target_of(target), change->table->name, false, &arena, &layout,
                                 err) &&
             pg_sandbox_script(db, layout.code.role, sql_rows_int(found, 1), statement, err);
        arena_free(&arena);
        free(statement);
    }
    sql_rows_free(found);
    return ok;
}
