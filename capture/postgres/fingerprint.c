#include "capture/postgres/fingerprint.h"

#include "base/mem.h"
#include "base/text.h"
#include "capture/postgres/catalog.h"

#include <inttypes.h>
#include <string.h>

#define IS_EMPTY_PARTITION                                                                         \
    "(CASE WHEN c.relispartition AND c.relkind = 'r' AND NOT " PG_IS_LOCKED                        \
    " THEN coalesce(pg_relation_size(c.oid) = 0, false) ELSE false END)"

/* Any change to a catalog row gives it another xmin. Temporary tables come and go too often. */
static const char moment_query[] =
    "WITH lasting AS MATERIALIZED (SELECT c.oid, c.xmin AS xid, " IS_EMPTY_PARTITION " AS is_empty"
    "  FROM pg_class c WHERE c.oid >= 16384 AND c.relpersistence <> 't')"
    " SELECT pg_snapshot_xmin(pg_current_snapshot())::text::int8,"
    "  sum(hashtext(xid::text))::int8 FROM ("
    "  SELECT xid FROM lasting UNION ALL SELECT oid::text::xid FROM lasting WHERE is_empty"
    "  UNION ALL SELECT xmin FROM pg_attribute"
    "   WHERE attnum > 0 AND attrelid IN (SELECT oid FROM lasting)"
    "  UNION ALL SELECT xmin FROM pg_index WHERE indrelid IN (SELECT oid FROM lasting)"
    "  UNION ALL SELECT xmin FROM pg_namespace UNION ALL SELECT xmin FROM pg_inherits"
    "  UNION ALL SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_publication"
    "  UNION ALL SELECT xmin FROM pg_publication_rel) AS catalog";

/* `holders` pairs each enum with every array, domain, range and row type that it is part of. */
static const char facts_query[] =
    "WITH RECURSIVE " PG_TABLE_TREE ","
    " chosen AS MATERIALIZED (SELECT * FROM roots WHERE name = coalesce($2, name)),"
    " inside(part, whole) AS MATERIALIZED ("
    "  SELECT oid, typarray FROM pg_type WHERE typarray >= 16384"
    "  UNION ALL SELECT typbasetype, oid FROM pg_type WHERE typbasetype >= 16384"
    "  UNION ALL SELECT rngsubtype, rngtypid FROM pg_range"
    "  UNION ALL SELECT a.atttypid, c.reltype FROM pg_attribute a"
    "   JOIN pg_class c ON c.oid = a.attrelid WHERE a.atttypid >= 16384 AND c.reltype <> 0),"
    " holders(labels, type) AS ("
    "  SELECT md5(array_agg(enumlabel ORDER BY enumsortorder)::text) COLLATE \"C\", enumtypid"
    "  FROM pg_enum GROUP BY enumtypid"
    "  UNION SELECT labels, whole FROM holders JOIN inside ON part = type),"
    " enums AS (SELECT type, md5(string_agg(labels, '' ORDER BY labels)) AS labels"
    "  FROM holders GROUP BY type),"
    " nodes AS MATERIALIZED (SELECT t.root, t.link_xid, c.oid, c.relkind, c.relfilenode,"
    "   c.reltoastrelid, c.relpersistence, " PG_REPLICA_IDENTITY " AS key,"
    "   " IS_EMPTY_PARTITION " AS is_empty"
    "  FROM tree t JOIN chosen r ON r.oid = t.root JOIN pg_class c ON c.oid = t.oid),"
    " parts AS MATERIALIZED (SELECT p.root AS oid, json_object_agg(p.oid, json_build_object("
    "   'name', p.oid::regclass::text, 'file', p.relfilenode::int8,"
    "   'toast', p.reltoastrelid::int8, 'link', p.link_xid::text::int8,"
    "   'is_logged', p.relpersistence = 'p' AND p.relkind <> 'f',"
    "   'is_identified', p.key = '*' OR (p.key <> '' AND p.key = r.key)"
    "     OR (p.relkind <> 'r' AND p.oid <> p.root),"
    "   'is_empty', p.is_empty) ORDER BY p.oid) AS parts"
    "  FROM nodes p JOIN nodes r ON r.oid = p.root GROUP BY p.root),"
    " columns AS MATERIALIZED (SELECT r.oid, json_object_agg(a.attname, json_build_object("
    "   'number', a.attnum, 'type', a.atttypid::int8, 'xid', a.xmin::text::int8,"
    "   'default', d.oid::int8, 'labels', e.labels) ORDER BY a.attnum) AS columns"
    "  FROM chosen r JOIN pg_attribute a ON a.attrelid = r.oid"
    "  LEFT JOIN pg_attrdef d ON d.adrelid = r.oid AND d.adnum = a.attnum"
    "  LEFT JOIN enums e ON e.type = a.atttypid"
    "  WHERE a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '' GROUP BY r.oid),"
    " members AS (SELECT m.prrelid AS oid, m.oid AS published FROM pg_publication_rel m"
    "  JOIN pg_publication p ON p.oid = m.prpubid WHERE p.pubname = $1"
    "  AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND p.pubviaroot)"
    " SELECT name, json_strip_nulls(json_build_object('oid', oid::int8,"
    "  'published', published::int8, 'parts', parts, 'columns', columns))::text"
    " FROM chosen JOIN parts USING (oid) LEFT JOIN columns USING (oid)"
    " LEFT JOIN members USING (oid) ORDER BY oid DESC";

static bool take_number(const char **text, int64_t *number)
{
    const char *end = strchr(*text, ' ');
    if (end == NULL || !text_to_int64(*text, (size_t)(end - *text), number)) {
        return false;
    }
    *text = end + 1;
    return true;
}

bool fingerprint_parse(const char *text, struct fingerprint *print)
{
    print->facts = text;
    return take_number(&print->facts, &print->horizon) && take_number(&print->facts, &print->stamp);
}

char *fingerprint_format(const struct fingerprint *print, struct arena *arena)
{
    return arena_format(arena, "%" PRId64 " %" PRId64 " %s", print->horizon, print->stamp,
                        print->facts == NULL ? FINGERPRINT_NO_TABLE : print->facts);
}

bool fingerprint_read_moment(struct pg_source *source, struct fingerprint *print, struct error *err)
{
    struct sql_rows *rows = sql_query(source->db, moment_query, NULL, err);
    if (rows == NULL) {
        return error_wrap(err, "reading the source's catalog");
    }
    sql_rows_next(rows);
    print->horizon = sql_rows_int(rows, 0);
    print->stamp = sql_rows_int(rows, 1);
    sql_rows_free(rows);
    return true;
}

bool fingerprint_read_facts(struct pg_source *source, const char *table, struct arena *arena,
                            struct map *facts, struct error *err)
{
    struct sql_rows *rows =
        sql_query(source->db, facts_query,
                  SQL_ARGS(sql_text(source->publication.text), sql_text(table)), err);
    if (rows == NULL) {
        return error_wrap(err, "reading the source's catalog");
    }
    while (sql_rows_next(rows)) {
        const char *name = sql_rows_text(rows, 0);
        map_put(facts, name, strlen(name), arena_strdup(arena, sql_rows_text(rows, 1)));
    }
    sql_rows_free(rows);
    return true;
}

bool pg_source_fingerprint(struct source *base, const char *table, char **fingerprint,
                           struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    struct arena arena = {0};
    struct map facts = {0};
    struct fingerprint print = {0};
    bool ok = fingerprint_read_moment(source, &print, err) &&
              fingerprint_read_facts(source, table, &arena, &facts, err);
    if (ok) {
        print.facts = map_get(&facts, table, strlen(table));
        *fingerprint = mem_strdup(fingerprint_format(&print, &arena));
    }
    map_free(&facts, NULL);
    arena_free(&arena);
    return ok;
}
