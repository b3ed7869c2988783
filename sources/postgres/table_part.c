#include "sources/postgres/table_part.h"

#include "db/postgres/row_identity.h"

#include <inttypes.h>

/* A restored or promoted server gives out transaction IDs again, but on another timeline. Renaming
 * an enum's label or altering a composite type changes rows without writing them. Version 13 scans
 * the whole table for any range. */
static const char extent_query[] =
    "WITH family AS (SELECT c.* FROM pg_class c WHERE oid = $1::int8::oid"
    "  OR oid IN (SELECT relid FROM pg_partition_tree($1::int8::oid))),"
    " columns AS (SELECT attrelid, attnum, attname, atttypid, atttypmod FROM pg_attribute"
    "  WHERE attrelid IN (SELECT oid FROM family) AND attnum > 0)"
    " SELECT (SELECT CASE WHEN bool_and(relkind = 'r' AND amname IS NOT DISTINCT FROM 'heap')"
    "   THEN max(pg_relation_size(f.oid)) / current_setting('block_size')::int END"
    "  FROM family f LEFT JOIN pg_am m ON m.oid = relam WHERE relkind <> 'p'),"
    " CASE WHEN current_setting('server_version_num')::int < 140000 THEN 8 ELSE 1024 END,"
    " encode(sha256(textsend(concat_ws(' ', (pg_control_system()).system_identifier,"
    "  left(pg_walfile_name(pg_current_wal_lsn()), 8),"
    "  (SELECT oid FROM pg_database WHERE datname = current_database()),"
    "  ARRAY(SELECT (oid, reltablespace, relfilenode) FROM family ORDER BY oid),"
    "  ARRAY(SELECT c FROM columns c ORDER BY attrelid, attnum),"
    "  (SELECT concat(ARRAY(SELECT (oid, enumlabel) FROM pg_enum ORDER BY oid),"
    "    ARRAY(SELECT (attrelid, attnum, atttypid) FROM pg_attribute JOIN pg_class c"
    "     ON c.oid = attrelid WHERE relkind = 'c' ORDER BY attrelid, attnum))"
    "   WHERE EXISTS (SELECT FROM columns WHERE atttypid >= 16384))))), 'hex'),"
    " pg_snapshot_xmin(pg_current_snapshot())::text::int8,"
    " pg_snapshot_xmax(pg_current_snapshot())::text::int8";

bool table_part_measure(struct sql *db, int64_t oid, struct arena *arena,
                        struct table_extent *extent, struct error *err)
{
    struct sql_rows *rows = sql_query(db, extent_query, SQL_ARGS(sql_int(oid)), err);
    if (sql_rows_next(rows)) {
        *extent = (struct table_extent){
            .blocks = sql_rows_int(rows, 0),
            .most_ranges = (size_t)sql_rows_int(rows, 1),
            .origin = arena_strdup(arena, sql_rows_text(rows, 2)),
            .horizon = sql_rows_int(rows, 3),
            .next_xid = sql_rows_int(rows, 4),
        };
    }
    return sql_rows_end(rows);
}

/* A row keeps only 32 bits of its transaction, so a very old one may pass for recent. It is then
 * copied again, which does no harm. */
void table_part_add_query(struct buf *out, const struct definition *table, const char *rows,
                          const struct table_part *part)
{
    buf_add_text(out, "SELECT ");
    if (part->kind == PART_OLDER_COUNT) {
        buf_add_text(out, "count(*)");
    } else if (part->kind == PART_OLDER_IDS) {
        postgres_add_row_identity(out, table);
    } else {
        postgres_add_columns(out, &table->table);
    }
    buf_add_format(out, " FROM %s WHERE ctid >= '(%" PRId64 ",0)' AND ctid < '(%" PRId64 ",0)'",
                   rows, part->range.first, part->range.end);
    if (part->kind != PART_ROWS) {
        buf_add_format(out,
                       " AND age(xmin) %sBETWEEN (SELECT age('%" PRIu32 "'::xid))"
                       " AND (SELECT age('%" PRIu32 "'::xid))",
                       part->kind == PART_RECENT_ROWS ? "" : "NOT ", (uint32_t)part->next_xid,
                       (uint32_t)part->since);
    }
}
