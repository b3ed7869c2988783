#include "db/postgres/catalog_stamp.h"

static const char kept_query[] =
    "SELECT snapshot, CASE WHEN split_part(kept, ' ', 1) = snapshot"
    " THEN split_part(kept, ' ', 2)::int8 END"
    " FROM (SELECT pg_current_snapshot()::text, current_setting($1, true)) AS now(snapshot, kept)";

/* The snapshot is read first, so a commit in between makes the answer count as stale. */
bool postgres_catalog_stamp(struct sql *db, const char *name, const char *query, int64_t *stamp,
                            struct error *err)
{
    struct sql_rows *rows = sql_query(db, kept_query, SQL_ARGS(sql_text(name)), err);
    bool ok = sql_rows_next(rows);
    if (ok && sql_rows_text(rows, 1) != NULL) {
        *stamp = sql_rows_int(rows, 1);
    } else {
        ok = ok && sql_query_int(db, query, NULL, stamp, err) &&
             sql_exec(db, "SELECT set_config($1, concat($2::text, ' ', $3::int8), false)",
                      SQL_ARGS(sql_text(name), sql_text(sql_rows_text(rows, 0)), sql_int(*stamp)),
                      err);
    }
    sql_rows_free(rows);
    return ok;
}
