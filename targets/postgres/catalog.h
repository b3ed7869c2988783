/* Pieces of SQL about a target table, whose OID is the SQL `table`. None takes a lock on it. */
#ifndef TARGETS_POSTGRES_CATALOG_H
#define TARGETS_POSTGRES_CATALOG_H

/* SQL for a number that changes with the columns, indexes, checks, triggers, rules or
 * persistence of the pg_class row `c`. */
#define PG_LAYOUT_FINGERPRINT                                                                      \
    "(c.oid::bigint + c.relchecks + ascii(c.relpersistence::text)"                                 \
    " + (SELECT coalesce(sum(xmin::text::bigint), 0) FROM pg_trigger"                              \
    "    WHERE c.relhastriggers AND tgrelid = c.oid)"                                              \
    " + (SELECT coalesce(sum(xmin::text::bigint), 0) FROM pg_rewrite"                              \
    "    WHERE c.relhasrules AND ev_class = c.oid)"                                                \
    " + (SELECT coalesce(sum(xmin::text::bigint), 0) FROM pg_attribute"                            \
    "    WHERE attrelid = c.oid AND attnum > 0)"                                                   \
    " + (SELECT coalesce(sum(indexrelid::bigint + indisvalid::int), 0)"                            \
    " FROM pg_index WHERE indrelid = c.oid))"

/* Whether the pg_class row `c` or a partition of it may have a trigger or a rule, in any mode. */
#define PG_MAY_HAVE_TRIGGERS "(c.relhastriggers OR c.relhasrules OR c.relkind = 'p')"

/* An array of its OID and those of its partitions, at any depth. */
#define PG_FAMILY(table)                                                                           \
    "ARRAY(WITH RECURSIVE family (member) AS (SELECT " table " UNION ALL"                          \
    " SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member"                          \
    " WHERE (SELECT relkind FROM pg_class WHERE oid = member) = 'p') TABLE family)"

/* Whether a pg_trigger row is more than the pattern for a partitioned table's row triggers. */
#define PG_TRIGGER_FIRES_ITSELF                                                                    \
    "(tgtype & 1 = 0 OR (SELECT relkind FROM pg_class WHERE oid = tgrelid) <> 'p')"

/* A number that changes with the family's unique indexes and exclusion constraints. */
#define PG_UNIQUE_INDEXES(table)                                                                   \
    "(SELECT coalesce(sum(indexrelid::bigint), 0)::bigint FROM pg_index"                           \
    " WHERE indrelid = ANY (" PG_FAMILY(table) ") AND (indisunique OR indisexclusion))"

/* The same for the triggers that fire on a replica; 0 if there are none. */
#define PG_FIRING_TRIGGERS(table)                                                                  \
    "(SELECT coalesce(sum(oid::bigint), 0)::bigint FROM pg_trigger"                                \
    " WHERE tgrelid = ANY (" PG_FAMILY(table) ") AND tgenabled IN ('A', 'R')"                      \
                                              " AND " PG_TRIGGER_FIRES_ITSELF ")"

/* Begins a query with `used`: every object that writing a row can evaluate. The walk goes from a
 * table or a type to its parts, and from anything to the types, functions and operators that it
 * names. */
#define PG_WITH_USED(table)                                                                        \
    "WITH RECURSIVE used (catalog, id) AS ("                                                       \
    "  SELECT 'pg_class'::regclass::oid, unnest(" PG_FAMILY(                                       \
        table) ")"                                                                                 \
               " UNION SELECT step.* FROM used, LATERAL ("                                         \
               "  SELECT classid, objid FROM pg_depend WHERE refclassid = catalog AND refobjid = " \
               "id"                                                                                \
               "   AND deptype IN ('a', 'i') AND (classid = 'pg_attrdef'::regclass"                \
               "    OR classid = 'pg_constraint'::regclass OR (classid = 'pg_class'::regclass AND" \
               "     (SELECT relkind FROM pg_class WHERE oid = objid) IN ('i', 'I', 'c')))"        \
               "  UNION ALL SELECT refclassid, refobjid FROM pg_depend WHERE classid = catalog "   \
               "AND objid = id"                                                                    \
               "   AND refclassid IN ('pg_type'::regclass, 'pg_proc'::regclass, "                  \
               "'pg_operator'::regclass)) step)"

#endif
