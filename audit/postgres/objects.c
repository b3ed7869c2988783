/* What belongs to no table. */
#include "audit/postgres/queries.h"

/* clang-format off */

/* An extension's version goes with the server's. */
static const char extensions[] =
    "SELECT 'extension', '', e.extname::text, 'in schema ' || n.nspname"
    " FROM pg_extension e JOIN pg_namespace n ON n.oid = e.extnamespace";

static const char schemas[] =
    "SELECT 'schema', '', n.nspname::text, '' FROM pg_namespace n WHERE " IS_USER_SCHEMA
    " AND " IS_SEPARATE("pg_namespace", "n.oid", "'e'");

/* A body in standard SQL is stored parsed, and has no source text. */
static const char functions[] =
    "WITH " FUNCTIONS
    " SELECT 'function', '', p.name, concat_ws(' ', p.prokind, l.lanname, p.provolatile,"
    "  p.proisstrict, p.prosecdef, p.proleakproof, p.proparallel, p.proargnames, p.proargmodes,"
    "  pg_get_function_result(p.oid), pg_get_expr(p.proargdefaults, 0, true),"
    "  " HASHED("concat_ws(' ', nullif(array_remove(p.proconfig, "
                HELD("function", "p.oid::regprocedure", "NULL") "), '{}'), p.prosrc)") ","
    "  " WHEN("p.prosrc = ''",
              SETTLED("regexp_replace(pg_get_functiondef(p.oid), '\\n SET [^\\n]*', '', 'g')")) ","
    "  (SELECT concat_ws(' ', aggtransfn, aggfinalfn, aggtranstype::regtype, agginitval)"
    "   FROM pg_aggregate WHERE aggfnoid = p.oid))"
    " FROM functions p JOIN pg_language l ON l.oid = p.prolang";

static const char types[] =
    "WITH " TYPES
    " SELECT 'type', '', t.name, CASE t.typtype"
    "  WHEN 'e' THEN 'ENUM (' || coalesce((SELECT string_agg(quote_literal(enumlabel), ', '"
    "   ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid), '') || ')'"
    "  WHEN 'd' THEN concat_ws(' ', 'DOMAIN', format_type(t.typbasetype, t.typtypmod),"
    "   " COLLATION("t.typcollation", "(SELECT typcollation FROM pg_type b"
    "    WHERE b.oid = t.typbasetype)") ", " WHEN("t.typnotnull", "'NOT NULL'") ","
    "   'DEFAULT ' || pg_get_expr(t.typdefaultbin, 0, true))"
    "  WHEN 'c' THEN '(' || coalesce((SELECT string_agg(quote_ident(attname) || ' '"
    "   || format_type(atttypid, atttypmod), ', ' ORDER BY attnum) FROM pg_attribute"
    "   WHERE attrelid = t.typrelid AND NOT attisdropped), '') || ')'"
    "  WHEN 'r' THEN (SELECT 'RANGE of ' || rngsubtype::regtype FROM pg_range"
    "   WHERE rngtypid = t.oid)"
    "  ELSE 'read by ' || t.typinput END FROM types t"
    " UNION ALL SELECT 'constraint', t.name, k.conname::text,"
    "  " SETTLED("pg_get_constraintdef(k.oid, true)")
    " FROM types t JOIN pg_constraint k ON k.contypid = t.oid WHERE k.contype <> 'n'";

#define OWN_ROWS(catalog)                                                                          \
    " FROM " catalog " o WHERE o.oid >= 16384 AND " IS_SEPARATE(catalog, "o.oid", "'e', 'i'")

static const char helpers[] =
    "SELECT 'function', '', 'operator ' || o.oid::regoperator, o.oprcode::text"
    OWN_ROWS("pg_operator") " AND NOT pg_is_other_temp_schema(o.oprnamespace)"
    " UNION ALL SELECT 'function', '', 'cast from ' || o.castsource::regtype || ' to '"
    "  || o.casttarget::regtype, concat_ws(' ', o.castfunc::regprocedure, o.castcontext)"
    OWN_ROWS("pg_cast")
    " UNION ALL SELECT 'type', '', 'collation ' || o.oid::regcollation,"
    "  concat_ws(' ', o.collprovider, o.collisdeterministic)"
    OWN_ROWS("pg_collation") " AND o.collnamespace <> 'pg_catalog'::regnamespace"
    " UNION ALL SELECT 'type', '', 'text search configuration ' || o.oid::regconfig, ''"
    OWN_ROWS("pg_ts_config");

static const char event_triggers[] =
    "SELECT 'trigger', '', e.evtname::text,"
    "  concat_ws(' ', " FIRING("e.evtenabled") ", e.evtevent, e.evttags, e.evtfoid::regproc)"
    " FROM pg_event_trigger e JOIN pg_proc p ON p.oid = e.evtfoid"
    " JOIN pg_namespace n ON n.oid = p.pronamespace WHERE n.nspname !~ '^lockstep(_source)?$'"
    " AND " IS_SEPARATE("pg_event_trigger", "e.oid", "'e'");

/* The two that are left out are how a switchover fences a database, and how an applier works. */
static const char settings[] =
    "SELECT 'setting', '', key || coalesce(' for role ' || rolname, ''),"
    "  " HASHED("substr(entry, length(key) + 2)")
    " FROM pg_db_role_setting s JOIN pg_database d ON d.oid = s.setdatabase"
    " LEFT JOIN pg_roles r ON r.oid = s.setrole,"
    " unnest(s.setconfig) entry, lower(split_part(entry, '=', 1)) key"
    " WHERE d.datname = current_database()"
    " AND key NOT IN ('default_transaction_read_only', 'session_replication_role')";

/* The locale decides how text sorts, and what lower() and so a unique index make of it. Systems
 * spell one locale in several ways, and its columns vary with the server's version. */
#define LOCALE(name) "replace(replace(lower(" name "), 'utf-8', 'utf8'), 'posix', 'c')"

static const char database[] =
    "SELECT 'database', '', name, value FROM pg_database d, to_jsonb(d) j, LATERAL (VALUES"
    "  ('encoding', pg_encoding_to_char(d.encoding)::text),"
    "  ('locale', concat_ws(' ', " WHEN("j->>'datlocprovider' = 'i'", "'ICU'") ","
    "   coalesce(" LOCALE("coalesce(j->>'datlocale', j->>'daticulocale')") ","
    "    concat_ws(' with ctype ', " LOCALE("datcollate") ","
    "     nullif(" LOCALE("datctype") ", " LOCALE("datcollate") "))), j->>'daticurules'))"
    " ) AS properties(name, value) WHERE datname = current_database()";

/* clang-format on */

const char *const pg_object_queries[] = {
    extensions, schemas, functions, types, helpers, event_triggers, settings, database, NULL,
};
