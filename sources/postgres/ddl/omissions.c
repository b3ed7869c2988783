#include "sources/postgres/ddl/omissions.h"

#include "base/mem.h"
#include "sources/postgres/catalog.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* This is today's catalog, and the stream may be older. So generated columns are left to a target
 * that has them too, and knows which they were at the time. */
static const char query[] =
    "SELECT objid || ' ' FROM pg_depend JOIN pg_class c ON c.oid = objid AND relkind IN ('r', 'p')"
    " WHERE classid = 'pg_class'::regclass AND deptype = 'e' AND objid NOT IN " PG_CONFIGURATION
    " UNION ALL SELECT attrelid || ' ' || attname FROM pg_attribute WHERE attgenerated = 's'"
    " AND $1::int8 = 1 AND current_setting('server_version_num')::int >= 180000";

bool omissions_read(struct omissions *omissions, struct pg_source *source, struct error *err)
{
    if (omissions->is_current) {
        return true;
    }
    omissions_free(omissions);
    struct sql_rows *rows =
        sql_query(source->db, query, SQL_ARGS(sql_int(source->target != SOURCE_TARGET_ALIKE)), err);
    while (sql_rows_next(rows)) {
        const char *name = sql_rows_text(rows, 0);
        map_put(&omissions->names, name, strlen(name), omissions);
    }
    omissions->is_current = sql_rows_end(rows);
    return omissions->is_current;
}

bool omissions_have(const struct omissions *omissions, uint32_t table, const char *column)
{
    char *name = mem_format("%" PRIu32 " %s", table, column != NULL ? column : "");
    bool has = map_get(&omissions->names, name, strlen(name)) != NULL;
    free(name);
    return has;
}

void omissions_free(struct omissions *omissions)
{
    map_free(&omissions->names, NULL);
}
