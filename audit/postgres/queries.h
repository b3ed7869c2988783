/* The queries that describe a PostgreSQL database, and the pieces of SQL that they share. Each
 * gives rows for audit_add_rows, and runs on every version that Lockstep accepts. */
#ifndef AUDIT_POSTGRES_QUERIES_H
#define AUDIT_POSTGRES_QUERIES_H

#include "audit/describe.h"
#include "db/postgres.h"

/* Each list ends with NULL. */
extern const char *const pg_table_queries[];
extern const char *const pg_object_queries[];
extern const char *const pg_right_queries[];

/* These lock what a view reads until their transaction ends, so they take the rules of pg_rewrite
 * a few at a time: those whose OIDs are above $1, up to $2. */
extern const char *const pg_rule_queries[];

/* Our name of an object in the pg_namespace row `n`. */
#define NAME_OF(name)                                                                              \
    "(CASE WHEN n.nspname = 'public' THEN " name "::text ELSE n.nspname || '.' || " name " END)"

/* Whether the object is neither an extension's, nor made by the server as part of another. */
#define IS_SEPARATE(catalog, oid, links)                                                           \
    "NOT EXISTS (SELECT FROM pg_depend WHERE classid = '" catalog "'::regclass AND objid = " oid   \
    " AND objsubid = 0 AND deptype IN (" links "))"

#define IS_USER_SCHEMA "n.nspname !~ '^(pg_|information_schema$|lockstep(_source)?$)'"

/* For WITH: the application's relations, functions and types, with our `name` of each. */
/* clang-format off */
#define RELATIONS                                                                                  \
    "relations AS MATERIALIZED (SELECT c.*, " NAME_OF("c.relname") " AS name FROM pg_class c"      \
    " JOIN pg_namespace n ON n.oid = c.relnamespace WHERE " IS_USER_SCHEMA                         \
    " AND c.relkind IN ('r', 'p', 'f', 'v', 'm', 'S')"                                             \
    " AND " IS_SEPARATE("pg_class", "c.oid", "'e'") ")"
#define FUNCTIONS                                                                                  \
    "functions AS MATERIALIZED (SELECT p.*, " NAME_OF("p.proname")                                 \
    " || '(' || oidvectortypes(p.proargtypes) || ')' AS name FROM pg_proc p"                       \
    " JOIN pg_namespace n ON n.oid = p.pronamespace WHERE p.oid >= 16384 AND " IS_USER_SCHEMA      \
    " AND " IS_SEPARATE("pg_proc", "p.oid", "'e', 'i'") ")"
#define TYPES                                                                                      \
    "types AS MATERIALIZED (SELECT t.*, " NAME_OF("t.typname") " AS name FROM pg_type t"           \
    " JOIN pg_namespace n ON n.oid = t.typnamespace WHERE " IS_USER_SCHEMA                         \
    " AND t.typtype <> 'm' AND " IS_SEPARATE("pg_type", "t.oid", "'e', 'i'") ")"

/* What a failover will put back of an object that Lockstep has changed at a target; or NULL. */
#define HELD(kind, owner, name)                                                                    \
    "((SELECT current_setting('lockstep.held')::jsonb) ->> concat_ws(' ', '" kind "', " owner      \
    ", " name "))"
#define MODE_AFTER_FAILOVER(held, mode)                                                            \
    "(CASE WHEN translate(" held ", 'AR', 'OD') = " mode "::text THEN " held                       \
    " ELSE " mode "::text END)"
/* clang-format on */

/* The server prints `x IN ('a', 'b')` on a varchar in one way, and once that has been read back, as
 * from a dump, in another. This makes them the same. */
#define SETTLED(sql)                                                                               \
    "regexp_replace(" sql ", '(::character varying(\\(\\d+\\))?|\\])::text(\\[\\])?', '\\1', 'g')"

#define HASHED(text)                                                                               \
    "left(encode(sha256(convert_to(" text ", CASE getdatabaseencoding() WHEN 'SQL_ASCII'"          \
    " THEN 'SQL_ASCII' ELSE 'UTF8' END)), 'hex'), 24)"

#define WHEN(condition, text) "CASE WHEN " condition " THEN " text " END"

#define FIRING(mode)                                                                               \
    "CASE " mode " WHEN 'D' THEN 'disabled' WHEN 'A' THEN 'always' WHEN 'R' THEN 'replica'"        \
    " ELSE 'enabled' END"

#define COLLATION(oid, usual)                                                                      \
    WHEN(oid " <> " usual, "(SELECT 'COLLATE ' || quote_ident(collname) FROM pg_collation"         \
                           " WHERE pg_collation.oid = " oid ")")

#endif
