/* Printing an expression takes a lock on its table. Each query therefore has a transaction of its
 * own, and gives up on a lock long before the server would look for a deadlock: it is never the
 * application's migration that fails. A change between two queries also changes the stamp. */
#include "audit/backend.h"
#include "audit/postgres/queries.h"
#include "db/postgres/catalog_stamp.h"
#include "db/postgres/read_each.h"

/* Without nested loops, since a catalog that a load has just filled has no statistics yet. */
static const char settings[] =
    "SELECT pg_catalog.set_config(name, value, true) FROM (VALUES ('search_path', 'pg_catalog'),"
    " ('quote_all_identifiers', 'off'), ('lock_timeout', '200'), ('jit', 'off'),"
    " ('enable_seqscan', 'on'), ('max_parallel_workers_per_gather', '0'),"
    " ('enable_nestloop', 'off')) AS settings(name, value)";

static const char has_held_query[] =
    "SELECT (count(*) = 2)::int FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE nspname = 'lockstep' AND relname IN ('lockstep_held_triggers',"
    " 'lockstep_pinned_functions') AND has_schema_privilege(n.oid, 'USAGE')"
    " AND has_table_privilege(c.oid, 'SELECT')";

/* For HELD. */
static const char set_held[] =
    "SELECT set_config('lockstep.held', coalesce(jsonb_object_agg(key, value), '{}')::text, true)"
    " IS NULL FROM (SELECT concat_ws(' ', kind, relation::oid, name), mode::text"
    "  FROM lockstep.lockstep_held_triggers UNION ALL SELECT 'function ' || signature, setting"
    "  FROM lockstep.lockstep_pinned_functions) AS held(key, value)";
static const char set_none_held[] = "SET LOCAL lockstep.held = '{}'";

/* Any change to a row gives it another xmin. pg_class goes by its contents instead, since TRUNCATE
 * changes its rows too; and temporary objects come and go too often to count. */
static const char stamp_query[] =
    "WITH schemas AS MATERIALIZED (SELECT oid, xmin AS xid FROM pg_namespace n"
    "  WHERE " IS_USER_SCHEMA "),"
    " lasting AS MATERIALIZED (SELECT oid, concat_ws(' ', oid, relname, relnamespace, relowner,"
    "   relpersistence, relrowsecurity, relforcerowsecurity, relacl, reloptions, relpartbound)"
    "  AS state FROM pg_class WHERE relnamespace IN (SELECT oid FROM schemas)),"
    " parts(relation, xid) AS ("
    "  SELECT attrelid, xmin FROM pg_attribute WHERE attnum > 0"
    "  UNION ALL SELECT adrelid, xmin FROM pg_attrdef"
    "  UNION ALL SELECT indrelid, xmin FROM pg_index"
    "  UNION ALL SELECT inhrelid, xmin FROM pg_inherits"
    "  UNION ALL SELECT tgrelid, xmin FROM pg_trigger"
    "  UNION ALL SELECT ev_class, xmin FROM pg_rewrite"
    "  UNION ALL SELECT polrelid, xmin FROM pg_policy"
    "  UNION ALL SELECT seqrelid, xmin FROM pg_sequence"
    "  UNION ALL SELECT objid, xmin FROM pg_depend"
    "   WHERE classid = 'pg_class'::regclass AND objid IN (SELECT seqrelid FROM pg_sequence)),"
    " members(schema, xid) AS (SELECT oid, xid FROM schemas"
    "  UNION ALL SELECT connamespace, xmin FROM pg_constraint"
    "  UNION ALL SELECT pronamespace, xmin FROM pg_proc WHERE oid >= 16384"
    "  UNION ALL SELECT typnamespace, xmin FROM pg_type WHERE oid >= 16384"
    "  UNION ALL SELECT oprnamespace, xmin FROM pg_operator WHERE oid >= 16384"
    "  UNION ALL SELECT collnamespace, xmin FROM pg_collation WHERE oid >= 16384"
    "  UNION ALL SELECT cfgnamespace, xmin FROM pg_ts_config),"
    " xids(xid) AS (SELECT xid FROM parts WHERE relation IN (SELECT oid FROM lasting)"
    "  UNION ALL SELECT xid FROM members WHERE schema IN (SELECT oid FROM schemas)"
    "  UNION ALL SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_extension"
    "  UNION ALL SELECT xmin FROM pg_cast UNION ALL SELECT xmin FROM pg_event_trigger"
    "  UNION ALL SELECT xmin FROM pg_default_acl UNION ALL SELECT xmin FROM pg_db_role_setting)"
    " SELECT (sum(hashtextextended(state, 0)) % 9223372036854775807)::int8 FROM ("
    "  SELECT state FROM lasting UNION ALL SELECT xid::text FROM xids"
    "  UNION ALL SELECT rolname::text FROM pg_roles"
    "  UNION ALL SELECT concat_ws(' ', current_user, current_database())) AS catalog";

static const char generated_query[] =
    "SELECT 'column', " POSTGRES_TABLE_NAME ", attname::text, format_type(atttypid, atttypmod)"
    " FROM pg_attribute JOIN pg_class c ON c.oid = attrelid"
    " JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE attgenerated <> '' AND NOT attisdropped ORDER BY attnum";

/* The last of the next hundred; 0 if there is none. */
static const char next_rules_query[] =
    "SELECT max(oid::int8) FROM (SELECT oid FROM pg_rewrite WHERE oid > $1::int8::oid"
    " ORDER BY oid LIMIT 100) AS rules";

enum {
    LAST_SYSTEM_OID = 16383
};

static bool begin(struct sql *db, struct error *err)
{
    return sql_begin(db, SQL_READ, err) && sql_script(db, settings, err);
}

static bool read_stamp(struct sql *db, int64_t *stamp, struct error *err)
{
    return sql_finish(db,
                      begin(db, err) && postgres_catalog_stamp(db, "lockstep.schema_stamp",
                                                               stamp_query, stamp, err),
                      err);
}

struct reading {
    struct sql *db;
    bool has_held;
    struct facts *facts;
};

static bool add_each(const struct reading *reading, const char *const *queries,
                     const struct sql_arg *args, struct error *err)
{
    const char *const setup[] = {settings, reading->has_held ? set_held : set_none_held, NULL};
    const struct postgres_reads reads = {setup, queries, args, audit_take_rows, reading->facts};
    return postgres_read_each(reading->db, &reads, err);
}

static bool add_rules(const struct reading *reading, struct error *err)
{
    int64_t after = LAST_SYSTEM_OID;
    int64_t through = 0;
    while (sql_query_int(reading->db, next_rules_query, SQL_ARGS(sql_int(after)), &through, err)) {
        if (through == 0) {
            return true;
        }
        if (!add_each(reading, pg_rule_queries, SQL_ARGS(sql_int(after), sql_int(through)), err)) {
            return false;
        }
        after = through;
    }
    return false;
}

static bool describe(struct sql *db, struct facts *facts, struct error *err)
{
    int64_t has_held = 0;
    if (!sql_query_int(db, has_held_query, NULL, &has_held, err)) {
        return false;
    }
    const struct reading reading = {db, has_held != 0, facts};
    return add_rules(&reading, err) && add_each(&reading, pg_table_queries, NULL, err) &&
           add_each(&reading, pg_object_queries, NULL, err) &&
           add_each(&reading, pg_right_queries, NULL, err);
}

const struct describer postgres_describer = {"postgresql", generated_query, read_stamp, describe};
