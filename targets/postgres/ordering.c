#include "db/postgres.h"
#include "db/sql_batch.h"
#include "targets/backend.h"
#include "targets/postgres/catalog.h"
#include "targets/postgres/connection.h"
#include "targets/postgres/triggers.h"

#include <string.h>

#define FAMILY PG_FAMILY("$1::bigint::oid")

static const char table_query[] =
    "SELECT coalesce(pg_partition_root(c.oid)::oid, c.oid), " PG_MAY_HAVE_TRIGGERS
    ", " PG_UNIQUE_INDEXES("c.oid") " FROM pg_class c WHERE c.oid = $1::bigint::oid";

/* A row for each column of each unique index or exclusion constraint, the replica identity first.
 * Only catalogs are read, by functions that lock no table, so a table that is blocked can still be
 * described. */
static const char key_query[] =
    "SELECT coalesce(a.attname::text, ''), format_type(a.atttypid, a.atttypmod),"
    "  a.atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype),"
    /* Equal only if spelled alike, whoever spells them. */
    "  a.atttypid IN ('text'::regtype, 'varchar'::regtype),"
    /* The same, as long as it is PostgreSQL that spells them. */
    "  t.typtype = 'e' OR a.atttypid IN ('uuid'::regtype, 'date'::regtype, 'bool'::regtype,"
    "   'timestamp'::regtype, 'timestamptz'::regtype, 'bytea'::regtype)"
    "   OR (a.atttypid = 'bpchar'::regtype AND a.atttypmod > 0),"
    "  o.opcdefault AND coalesce(l.collisdeterministic, true) AND a.attgenerated = ''"
    "   AND i.indrelid = $1::bigint::oid AND i.indisvalid AND i.indimmediate"
    "   AND NOT i.indisexclusion AND i.indexprs IS NULL,"
    /* Before PostgreSQL 15 there is no such column. */
    "  k = 0, i.indpred IS NOT NULL, to_jsonb(i) @> '{\"indnullsnotdistinct\": true}'"
    " FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid"
    " CROSS JOIN generate_series(0, i.indnkeyatts - 1) k"
    " LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k]"
    " LEFT JOIN pg_type t ON t.oid = a.atttypid JOIN pg_opclass o ON o.oid = i.indclass[k]"
    " LEFT JOIN pg_collation l ON l.oid = i.indcollation[k]"
    " WHERE i.indrelid = ANY (" FAMILY ") AND (i.indisunique OR i.indisexclusion)"
    "  AND NOT c.relispartition"
    " ORDER BY i.indisreplident DESC, i.indisprimary DESC, i.indexrelid, k";

enum {
    KEY_NAME,
    KEY_TYPE,
    KEY_IS_INTEGER,
    KEY_IS_TEXT,
    KEY_IS_CANONICAL,
    KEY_COMPARES_PLAINLY,
    KEY_BEGINS_INDEX,
    KEY_IS_PARTIAL,
    KEY_NULLS_ARE_EQUAL,
};

static bool read_part(const struct sql_rows *rows, const struct table *table, struct key_part *part)
{
    size_t at = 0;
    while (at < table->column_count &&
           strcmp(table->columns[at].name, sql_rows_text(rows, KEY_NAME)) != 0) {
        at++;
    }
    if (at == table->column_count || !sql_rows_int(rows, KEY_COMPARES_PLAINLY)) {
        return false;
    }
    *part = (struct key_part){at, sql_rows_int(rows, KEY_IS_INTEGER) != 0};
    return part->is_integer || sql_rows_int(rows, KEY_IS_TEXT) ||
           (sql_rows_int(rows, KEY_IS_CANONICAL) &&
            strcmp(table->columns[at].type, sql_rows_text(rows, KEY_TYPE)) == 0);
}

/* The first index has to find every row. In the others, ordering_hash_change passes over NULLs. */
static bool count_part(const struct sql_rows *rows, struct ordering *ordering)
{
    ordering->index_count += sql_rows_int(rows, KEY_BEGINS_INDEX) != 0;
    if (ordering->index_count > ORDERING_MAX_INDEXES) {
        return false;
    }
    ordering->index_sizes[ordering->index_count - 1]++;
    return !sql_rows_int(rows, ordering->index_count == 1 ? KEY_IS_PARTIAL : KEY_NULLS_ARE_EQUAL);
}

static void take_key(struct sql_rows *rows, const struct table *table, struct ordering *ordering)
{
    bool usable = sql_rows_count(rows) <= ORDERING_MAX_PARTS;
    for (size_t i = 0; usable && sql_rows_next(rows); i++) {
        usable = read_part(rows, table, &ordering->parts[i]) && count_part(rows, ordering);
    }
    ordering->part_count = usable && ordering->index_count == 1 ? sql_rows_count(rows) : 0;
    if (!usable || ordering->index_count == 1) {
        ordering->index_count = 0;
    }
}

/* A partition that is changed under its own name has its root's identity and no key. */
static bool describe(struct target *target, const struct table *table, int64_t oid,
                     const struct sql_batch *batch, struct ordering *ordering, struct error *err)
{
    struct sql_rows *row = batch->requests[0].rows;
    bool exists = sql_rows_next(row);
    ordering->identity = exists ? sql_rows_int(row, 0) : oid;
    /* Triggers and rules that fire on a replica can do anything. */
    if (exists && sql_rows_int(row, 1) != 0 &&
        !pg_triggers_will_fire(target, table->name, oid, &ordering->reacts, err)) {
        return false;
    }
    if (ordering->identity == oid && !ordering->reacts) {
        take_key(batch->requests[1].rows, table, ordering);
        ordering_basis_note(target->orderings, table->name, exists ? sql_rows_int(row, 2) : 0);
    }
    return true;
}

/* The indexes are noted before the key is read, so one that comes in between is taken for new. */
bool pg_ordering(struct target *target, const struct table *table, struct ordering *ordering,
                 struct error *err)
{
    int64_t oid = 0;
    if (!postgres_find_table(target->db, table->name, &oid, NULL, err)) {
        return false;
    }
    struct sql_batch batch = {0};
    sql_batch_add(&batch, table_query, SQL_ARGS(sql_int(oid)));
    sql_batch_add(&batch, key_query, SQL_ARGS(sql_int(oid)));
    bool ok = sql_batch_run(target->db, &batch, err) &&
              describe(target, table, oid, &batch, ordering, err);
    sql_batch_free(&batch);
    return ok;
}
