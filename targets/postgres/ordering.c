#include "db/postgres.h"
#include "targets/backend.h"
#include "targets/postgres/catalog.h"
#include "targets/postgres/connection.h"
#include "targets/postgres/triggers.h"

#include <stdlib.h>
#include <string.h>

/* Only catalogs are read, by functions that lock no table, so a table that is blocked can still be
 * described. */
static const char key_query[] =
    "SELECT a.attname::text, format_type(a.atttypid, a.atttypmod),"
    "  a.atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype),"
    /* Equal only if spelled alike, whoever spells them. */
    "  a.atttypid IN ('text'::regtype, 'varchar'::regtype),"
    /* The same, as long as it is PostgreSQL that spells them. */
    "  t.typtype = 'e' OR a.atttypid IN ('uuid'::regtype, 'date'::regtype, 'bool'::regtype,"
    "   'timestamp'::regtype, 'timestamptz'::regtype, 'bytea'::regtype)"
    "   OR (a.atttypid = 'bpchar'::regtype AND a.atttypmod > 0),"
    "  o.opcdefault AND coalesce(l.collisdeterministic, true) AND a.attgenerated = ''"
    " FROM pg_index i CROSS JOIN generate_series(0, i.indnkeyatts - 1) k"
    " JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k]"
    " JOIN pg_type t ON t.oid = a.atttypid JOIN pg_opclass o ON o.oid = i.indclass[k]"
    " LEFT JOIN pg_collation l ON l.oid = i.indcollation[k]"
    " WHERE i.indrelid = $1::bigint::oid AND i.indisunique AND i.indisvalid AND i.indimmediate"
    "  AND NOT i.indisexclusion AND i.indpred IS NULL AND i.indexprs IS NULL"
    "  AND NOT EXISTS (SELECT FROM pg_index x JOIN pg_class c ON c.oid = x.indexrelid"
    "   WHERE x.indrelid = ANY (" PG_FAMILY(
        "$1::bigint::oid") ")"
                           "   AND (x.indisunique OR x.indisexclusion)"
                           "   AND x.indexrelid <> i.indexrelid AND NOT c.relispartition)"
                           " ORDER BY k";

enum {
    KEY_NAME,
    KEY_TYPE,
    KEY_IS_INTEGER,
    KEY_IS_TEXT,
    KEY_IS_CANONICAL,
    KEY_COMPARES_PLAINLY,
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

static bool read_key(struct sql *db, const struct table *table, struct ordering *ordering,
                     struct error *err)
{
    struct sql_rows *rows = sql_query(db, key_query, SQL_ARGS(sql_int(ordering->identity)), err);
    if (rows == NULL) {
        return false;
    }
    bool usable = sql_rows_count(rows) <= ORDERING_MAX_PARTS;
    for (size_t i = 0; usable && sql_rows_next(rows); i++) {
        usable = read_part(rows, table, &ordering->parts[i]);
    }
    ordering->part_count = usable ? sql_rows_count(rows) : 0;
    sql_rows_free(rows);
    return true;
}

/* The indexes are noted before the key is read, so one that comes in between is taken for new. */
static bool describe(struct target *target, const struct table *table, struct ordering *ordering,
                     struct error *err)
{
    int64_t indexes = 0;
    bool fire = false;
    /* Triggers and rules that fire on a replica can do anything. */
    bool ok = sql_query_int(target->db, "SELECT " PG_UNIQUE_INDEXES("$1::bigint::oid"),
                            SQL_ARGS(sql_int(ordering->identity)), &indexes, err) &&
              pg_triggers_will_fire(target, table->name, ordering->identity, &fire, err) &&
              (fire || read_key(target->db, table, ordering, err));
    if (ok && ordering->part_count > 0) {
        ordering_basis_note(target->orderings, table->name, indexes);
    }
    return ok;
}

bool pg_ordering(struct target *target, const struct table *table, struct ordering *ordering,
                 struct error *err)
{
    int64_t oid = 0;
    char *quoted = NULL;
    bool ok = postgres_find_table(target->db, table->name, &oid, &quoted, err) &&
              sql_query_int(target->db,
                            "SELECT coalesce(pg_partition_root($1::bigint::oid)::oid::bigint, $1)",
                            SQL_ARGS(sql_int(oid)), &ordering->identity, err);
    free(quoted);
    /* A partition that is changed under its own name has its root's identity, and no key. */
    return ok && (ordering->identity != oid || describe(target, table, ordering, err));
}
