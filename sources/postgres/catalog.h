/* The PostgreSQL source's tables: listing, publishing and auditing them. Each function keeps the
 * contract of its namesake in source.h. */
#ifndef SOURCES_POSTGRES_CATALOG_H
#define SOURCES_POSTGRES_CATALOG_H

#include "sources/postgres/connection.h"

bool pg_source_list_tables(struct source *base, struct definitions *tables, struct error *err);
bool pg_source_column_version(struct source *base, const char *column, char **version,
                              struct error *err);
struct sql_rows *pg_source_list_tracked(struct source *base, struct error *err);
bool pg_source_track(struct source *base, const struct definitions *tables, struct error *err);
bool pg_source_audit(struct source *base, struct source_audit *audit, struct error *err);
bool pg_source_remove(struct source *base, struct error *err);

/* Pieces of SQL. They take no lock on a table, so a long migration does not hold them up. */

/* The tables and sequences that extensions have marked as holding users' data. */
#define PG_CONFIGURATION "(SELECT unnest(extconfig) FROM pg_extension)"

/* Whether the pg_class row `c` in the pg_namespace row `n` belongs to the application. */
#define PG_IS_USERS                                                                                \
    "(c.relpersistence <> 't' AND n.nspname !~ '^pg_'"                                             \
    " AND n.nspname NOT IN ('information_schema', 'lockstep', 'lockstep_source')"                  \
    " AND c.oid NOT IN (SELECT objid FROM pg_depend"                                               \
    "                   WHERE classid = 'pg_class'::regclass AND deptype = 'e'"                    \
    "                   AND objid NOT IN " PG_CONFIGURATION "))"

/* For WITH RECURSIVE. `roots` are the tables that can be replicated. `tree` has each of them and
 * its partitions at any depth, with the newest of the pg_inherits rows that lead there. */
#define PG_TABLE_TREE                                                                              \
    "roots AS (SELECT c.oid, " POSTGRES_TABLE_NAME " AS name"                                      \
    "  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"                              \
    "  WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND " PG_IS_USERS "),"               \
    " tree(root, oid, link_xid, link_command) AS ("                                                \
    "  SELECT oid, oid, NULL::xid, NULL::cid FROM roots UNION ALL"                                 \
    "  SELECT t.root, i.inhrelid,"                                                                 \
    "    CASE WHEN age(t.link_xid) < age(i.xmin) THEN t.link_xid ELSE i.xmin END,"                 \
    "    CASE WHEN age(t.link_xid) < age(i.xmin) THEN t.link_command ELSE i.cmin END"              \
    "  FROM tree t JOIN pg_inherits i ON i.inhparent = t.oid"                                      \
    "  JOIN pg_class p ON p.oid = i.inhrelid AND p.relispartition)"

/* How a column's type is spelled; NULL if there is no such type. A domain goes by the type beneath
 * it, which tells a target what the values are. */
#define PG_TYPE_NAME(oid, modifier)                                                                \
    "(WITH RECURSIVE peeled(type, modifier) AS (SELECT " oid ", " modifier " UNION ALL"            \
    "  SELECT typbasetype, typtypmod FROM peeled JOIN pg_type y ON y.oid = type AND typtype = "    \
    "'d')"                                                                                         \
    " SELECT format_type(type, modifier) FROM peeled JOIN pg_type y ON y.oid = type"               \
    " WHERE typtype <> 'd')"

/* Whether measuring the pg_class row `c` would wait for a lock. */
#define PG_IS_LOCKED                                                                               \
    "(c.oid IN (SELECT relation FROM pg_locks"                                                     \
    "           WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL))"

/* How the log identifies a changed row of the pg_class row `c`: '*' for all columns, a list of
 * columns, or '' if it cannot. A deferrable key does not serve. */
#define PG_REPLICA_IDENTITY                                                                        \
    "(CASE WHEN c.relreplident = 'f' THEN '*' ELSE coalesce(("                                     \
    "  SELECT string_agg(quote_ident(a.attname), ',' ORDER BY a.attname)"                          \
    "  FROM pg_index x JOIN pg_attribute a ON a.attrelid = x.indrelid"                             \
    "    AND a.attnum = ANY (x.indkey[0:x.indnkeyatts - 1])"                                       \
    "  WHERE x.indrelid = c.oid AND x.indisvalid AND x.indimmediate"                               \
    "    AND CASE c.relreplident WHEN 'd' THEN x.indisprimary"                                     \
    "                            WHEN 'i' THEN x.indisreplident END), '') END)"

/* Whether the publication $1 has a table. */
#define PG_IS_PUBLISHED(oid)                                                                       \
    "(EXISTS (SELECT FROM pg_publication WHERE pubname = $1 AND puballtables) OR " oid             \
    " IN (SELECT prrelid FROM pg_publication_rel m JOIN pg_publication p ON p.oid = m.prpubid "    \
    "AND p.pubname = $1))"

/* Among rows with the columns `root`, `oid` and `key`: the key of each one's root. */
#define PG_ROOT_KEY "min(key) FILTER (WHERE oid = root) OVER (PARTITION BY root)"

#endif
