#include "sources/postgres/fingerprint.h"

#include "base/text.h"
#include "db/postgres/catalog_stamp.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/ddl/install.h"
#include "sources/postgres/truncate_log.h"

#include <inttypes.h>
#include <string.h>

#define IS_EMPTY_PARTITION                                                                         \
    "(CASE WHEN c.relispartition AND c.relkind = 'r' AND NOT " PG_IS_LOCKED                        \
    " THEN coalesce(pg_relation_size(c.oid) = 0, false) ELSE false END)"

/* Any change to a catalog row gives it another xmin. Temporary tables come and go too often.
 * The OIDs below 16384 are those of the system itself. */
static const char stamp_query[] =
    "WITH lasting AS MATERIALIZED (SELECT c.oid, c.xmin AS xid, " IS_EMPTY_PARTITION " AS is_empty"
    "  FROM pg_class c WHERE c.oid >= 16384 AND c.relpersistence <> 't')"
    " SELECT sum(hashtext(xid::text))::int8 FROM ("
    "  SELECT xid FROM lasting UNION ALL SELECT oid::text::xid FROM lasting WHERE is_empty"
    "  UNION ALL SELECT xmin FROM pg_attribute"
    "   WHERE attnum > 0 AND attrelid IN (SELECT oid FROM lasting)"
    "  UNION ALL SELECT xmin FROM pg_index WHERE indrelid IN (SELECT oid FROM lasting)"
    "  UNION ALL SELECT xmin FROM pg_namespace UNION ALL SELECT xmin FROM pg_inherits"
    "  UNION ALL SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_publication"
    "  UNION ALL SELECT xmin FROM pg_trigger WHERE starts_with(tgname, '_lockstep_')"
    "  UNION ALL SELECT xmin FROM pg_publication_rel) AS catalog";

/* `holders` pairs each enum with every array, domain, range and row type that it is part of. */
static const char facts_tables[] =
    "WITH RECURSIVE " PG_TABLE_TREE ","
    " inside(part, whole) AS MATERIALIZED ("
    "  SELECT oid, typarray FROM pg_type WHERE typarray >= 16384"
    "  UNION ALL SELECT typbasetype, oid FROM pg_type WHERE typbasetype >= 16384"
    "  UNION ALL SELECT rngsubtype, rngtypid FROM pg_range"
    "  UNION ALL SELECT a.atttypid, c.reltype FROM pg_attribute a"
    "   JOIN pg_class c ON c.oid = a.attrelid WHERE a.atttypid >= 16384 AND c.reltype <> 0),"
    " holders(labels, enum, type) AS ("
    "  SELECT md5(array_agg(enumlabel ORDER BY enumsortorder)::text) COLLATE \"C\","
    "   enumtypid, enumtypid FROM pg_enum GROUP BY enumtypid"
    "  UNION SELECT labels, enum, whole FROM holders JOIN inside ON part = type),"
    " enums AS MATERIALIZED (SELECT type, md5(string_agg(labels, '' ORDER BY labels)) AS labels,"
    "  array_agg(enum) AS enums FROM holders GROUP BY type),"
    " nodes AS (SELECT t.root, t.link_xid, c.oid, c.relkind, c.relfilenode, c.reltoastrelid,"
    "   c.relpersistence, " PG_REPLICA_IDENTITY " AS key, " IS_EMPTY_PARTITION " AS is_empty,"
    "   g.xid AS trigger FROM tree t JOIN pg_class c ON c.oid = t.oid"
    "  LEFT JOIN " PG_TRUNCATE_TRIGGERS " g ON g.tgrelid = c.oid AND NOT " PG_PUBLISHES_ALL
    " OFFSET 0),"
    " parts AS (SELECT root, json_object_agg(oid, json_build_object("
    "   'name', oid::regclass::text, 'file', relfilenode::int8,"
    "   'toast', reltoastrelid::int8, 'link', link_xid::text::int8,"
    "   'is_logged', relpersistence = 'p' AND relkind <> 'f',"
    "   'is_identified', key = '*' OR (key <> '' AND key = root_key)"
    "     OR (relkind <> 'r' AND oid <> root),"
    "   'trigger', trigger::text::int8, 'is_empty', is_empty) ORDER BY oid) AS parts"
    "  FROM (SELECT *, " PG_ROOT_KEY " AS root_key FROM nodes) AS keyed GROUP BY root)";

static const char facts_select[] =
    " SELECT " POSTGRES_TABLE_NAME ", json_strip_nulls(json_build_object('oid', root::int8,"
    "  'published', (SELECT m.oid::int8 FROM pg_publication_rel m"
    "   JOIN pg_publication p ON p.oid = m.prpubid WHERE m.prrelid = root AND p.pubname = $1"
    "   AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND p.pubviaroot),"
    "  'parts', parts, 'generated', (SELECT json_object_agg(attnum, true ORDER BY attnum)"
    "   FROM pg_attribute WHERE attrelid = root AND attgenerated <> '' AND NOT attisdropped),"
    "  'columns', (SELECT json_object_agg(a.attname, json_build_object("
    "    'number', a.attnum, 'type', a.atttypid::int8, 'xid', a.xmin::text::int8,"
    "    'default', (SELECT d.oid::int8 FROM pg_attrdef d"
    "                WHERE a.atthasdef AND d.adrelid = root AND d.adnum = a.attnum),"
    "    'each_label', (SELECT json_object_agg(e.oid, hashtext(enumlabel) ORDER BY e.oid)"
    "     FROM enums, pg_enum e WHERE a.atttypid >= 16384 AND type = a.atttypid"
    "     AND enumtypid = ANY (enums.enums)),"
    "    'labels', (SELECT labels FROM enums WHERE a.atttypid >= 16384 AND type = a.atttypid))"
    "    ORDER BY a.attnum) FROM pg_attribute a WHERE a.attrelid = root"
    "   AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '')))::text"
    " FROM parts JOIN pg_class c ON c.oid = root JOIN pg_namespace n ON n.oid = c.relnamespace"
    " ORDER BY root DESC";

bool fingerprint_parse(const char *text, struct fingerprint *print)
{
    print->facts = text;
    return fact_take_number(&print->facts, &print->horizon) &&
           fact_take_number(&print->facts, &print->stamp);
}

char *fingerprint_format(const struct fingerprint *print, struct arena *arena)
{
    return arena_format(arena, "%" PRId64 " %" PRId64 " %s", print->horizon, print->stamp,
                        print->facts);
}

/* Whether a partition is empty can change with no commit, which matters only without the log. */
bool fingerprint_read_moment(struct pg_source *source, bool logs_ddl, struct fingerprint *print,
                             struct error *err)
{
    struct sql *db = source->db;
    bool ok = sql_query_int(db, "SELECT pg_snapshot_xmin(pg_current_snapshot())::text::int8", NULL,
                            &print->horizon, err) &&
              (logs_ddl ? postgres_catalog_stamp(db, "lockstep.tables_stamp", stamp_query,
                                                 &print->stamp, err)
                        : sql_query_int(db, stamp_query, NULL, &print->stamp, err));
    return ok || error_wrap(err, "reading the source's catalog");
}

bool fingerprint_read_ddl(struct pg_source *source, char **facts, struct error *err)
{
    return sql_query_text(
               source->db,
               "SELECT CASE WHEN " PG_DDL_IS_INTACT " THEN jsonb_build_object('ddl', oid || ' ' ||"
               " (SELECT string_agg(xmin::text, ' ' ORDER BY evtname) FROM pg_event_trigger"
               "  WHERE starts_with(evtname, '_lockstep_')))::text ELSE '" FINGERPRINT_BROKEN
               "' END"
               " FROM pg_publication WHERE pubname = $1 AND puballtables",
               SQL_ARGS(sql_text(source->publication.text)), facts, err) ||
           error_wrap(err, "reading the source's catalog");
}

bool fingerprint_is_ddl(const char *facts)
{
    return text_starts_with(facts, "{\"ddl\"");
}

bool fingerprint_read_facts(struct pg_source *source, struct arena *arena, struct map *facts,
                            struct error *err)
{
    const char *query = arena_format(arena, "%s%s", facts_tables, facts_select);
    struct sql_rows *rows =
        sql_query(source->db, query, SQL_ARGS(sql_text(source->publication.text)), err);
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
