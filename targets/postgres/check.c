/* What a PostgreSQL target must allow. Each query gives problems, with their fixes. */
#include "base/map.h"
#include "targets/postgres/connection.h"
#include "targets/postgres/dump.h"
#include "targets/postgres/layout.h"
#include "targets/postgres/restore_as_owner.h"
#include "targets/postgres/sandbox.h"
#include "targets/postgres/standbys.h"
#include "targets/postgres/triggers.h"
#include "targets/translation.h"

#include <string.h>

enum {
    SOURCE_TIMEOUT_MS = 10000,
};

static const char server_query[] =
    "SELECT 'the server is a standby', 'name a primary as the target' WHERE pg_is_in_recovery()";

static const char role_query[] =
    "SELECT format('role %I may not set session_replication_role', current_user),"
    " format(CASE WHEN current_setting('server_version_num')::int >= 150000"
    "  THEN 'GRANT SET ON PARAMETER session_replication_role TO %I;'"
    "  ELSE 'ALTER ROLE %I IN DATABASE %I SET session_replication_role = replica;"
    " if only Lockstep uses that role, since no trigger or foreign key then acts for it' END,"
    "  current_user, current_database())";

static const char own_schema_query[] =
    "SELECT format('role %I may not create schema lockstep', current_user),"
    " format('CREATE SCHEMA lockstep AUTHORIZATION %I;', current_user)"
    " WHERE to_regnamespace('lockstep') IS NULL"
    " AND NOT has_database_privilege(current_database(), 'CREATE')"
    " UNION ALL SELECT format('role %I may not use schema lockstep', current_user),"
    " format('GRANT USAGE, CREATE ON SCHEMA lockstep TO %I;', current_user)"
    " FROM pg_namespace WHERE nspname = 'lockstep'"
    " AND NOT (has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE'))"
    " UNION ALL SELECT DISTINCT format('role %I may not write in schema lockstep', current_user),"
    " format('GRANT ALL ON ALL TABLES IN SCHEMA lockstep TO %I;', current_user)"
    " FROM pg_class WHERE relnamespace = to_regnamespace('lockstep') AND relkind = 'r'"
    " AND starts_with(relname, 'lockstep_') AND NOT has_table_privilege(oid, 'UPDATE')";

/* Of the table with OID $1. A failover moves the sequences that it owns. */
static const char rights_query[] =
    "SELECT format('table %s lacks the right to %s', $1::oid::regclass, string_agg(p, ', ')),"
    " format('GRANT %s ON %s TO %I;', string_agg(p, ', '), $1::oid::regclass, current_user)"
    " FROM unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'::text[]) p"
    " WHERE NOT has_table_privilege($1::oid, p) HAVING count(*) > 0"
    " UNION ALL SELECT format('schema %s may not be used', relnamespace::regnamespace),"
    " format('GRANT USAGE ON SCHEMA %s TO %I;', relnamespace::regnamespace, current_user)"
    " FROM pg_class WHERE oid = $1::oid AND NOT has_schema_privilege(relnamespace, 'USAGE')"
    " UNION ALL SELECT format('row security would hide rows of table %s', $1::oid::regclass),"
    " format('ALTER ROLE %I BYPASSRLS;', current_user) WHERE row_security_active($1::oid)"
    " UNION ALL SELECT format('a failover could not move sequence %s', seqrelid::regclass),"
    " format('GRANT SELECT, UPDATE ON SEQUENCE %s TO %I;', seqrelid::regclass, current_user)"
    " FROM pg_depend JOIN pg_sequence ON seqrelid = objid AND classid = 'pg_class'::regclass"
    " WHERE refclassid = 'pg_class'::regclass AND refobjid = $1::oid"
    " AND NOT has_table_privilege(seqrelid, 'UPDATE')";

/* Of the table named $1, whose name can have a schema in it only if $2. */
static const char create_query[] =
    "SELECT format('load may not create table %s', $1), CASE WHEN n.oid IS NULL"
    "  THEN format('GRANT CREATE ON DATABASE %I TO %I;', current_database(), current_user)"
    "  ELSE format('GRANT USAGE, CREATE ON SCHEMA %I TO %I;', nspname, current_user) END"
    " FROM (SELECT CASE WHEN $2 <> 0 AND $1 LIKE '%.%' THEN split_part($1, '.', 1)"
    "       ELSE 'public' END AS wanted) w LEFT JOIN pg_namespace n ON nspname = wanted"
    " WHERE NOT coalesce(has_schema_privilege(n.oid, 'CREATE'),"
    "                    has_database_privilege(current_database(), 'CREATE'))";

static const char column_query[] = "SELECT format('table %s has no column \"%s\"', $1, $3),"
                                   " format('ALTER TABLE %s ADD COLUMN %I %s;', $2, $3, $4)";

/* At the source: each role that owns something, and whether that is code. */
static const char owners_query[] =
    "SELECT pg_get_userbyid(owner)::text, bool_or(is_code) FROM ("
    "  SELECT tableoid, oid, relnamespace, relowner, relkind IN ('v', 'm') FROM pg_class"
    "   WHERE relkind IN ('r', 'p', 'v', 'm')"
    "  UNION ALL SELECT tableoid, oid, pronamespace, proowner, true FROM pg_proc"
    "  UNION ALL SELECT tableoid, oid, typnamespace, typowner, true FROM pg_type"
    "   WHERE typtype = 'd') o (catalog, id, namespace, owner, is_code)"
    " JOIN pg_namespace n ON n.oid = namespace"
    " WHERE nspname !~ '^(pg_|information_schema$|lockstep(_source)?$)' AND NOT EXISTS ("
    "  SELECT FROM pg_depend WHERE classid = catalog AND objid = id AND deptype = 'e')"
    " GROUP BY 1 ORDER BY 1";

/* Tried for real: a hosted server may give the right through a role of its own. */
static void check_replica_role(struct sql *db, struct checklist *list)
{
    static const char name[] = "session_replication_role";
    struct error err;
    if (!sql_script(db, PG_BECOME_REPLICA("true"), &err)) {
        checklist_ask(list, name, CHECKLIST_FAILED, db, role_query, NULL);
    }
    checklist_conclude(list, name);
}

static bool is_from_postgres(const struct target_demands *demands)
{
    return demands->source != NULL && demands->source->scheme == &url_postgres;
}

/* `seen` has the roles that have been checked. */
static void check_role(struct sql *db, const char *role, enum checklist_result result,
                       struct map *seen, struct checklist *list)
{
    if (map_put(seen, role, strlen(role), seen) == NULL) {
        pg_sandbox_list_lacks(db, role, "roles", result, list);
    }
}

static void check_table(struct target *target, const struct table *table, bool from_postgres,
                        struct map *roles, struct checklist *list)
{
    struct sql *db = target->db;
    struct error err;
    struct arena arena = {0};
    struct pg_layout layout;
    if (pg_layout_read(db, table->name, &arena, &layout, &err)) {
        checklist_ask(list, "tables", CHECKLIST_FAILED, db, rights_query,
                      SQL_ARGS(sql_int(layout.oid)));
        if (target->mirrors_source && layout.code.role != NULL) {
            check_role(db, layout.code.role, CHECKLIST_FAILED, roles, list);
        }
        if (layout.reacts && !pg_triggers_check(target, table->name, layout.oid, &err)) {
            checklist_note(list, "tables", false, &err);
        }
        for (size_t i = 0; i < table->column_count; i++) {
            const struct column *column = &table->columns[i];
            if (pg_layout_find(&layout, column->name) == NULL) {
                const char *type =
                    from_postgres ? column->type : translation_type_for_postgres(column->type);
                checklist_ask(list, "tables", CHECKLIST_FAILED, db, column_query,
                              SQL_ARGS(sql_text(table->name), sql_text(layout.quoted),
                                       sql_text(column->name), sql_text(type)));
            }
        }
    } else {
        checklist_note(list, "tables", false, &err);
    }
    arena_free(&arena);
}

static bool is_missing(struct sql *db, const char *table)
{
    struct error err; /* Reading its layout reports the same. */
    int64_t oid = 0;
    return postgres_find_table(db, table, &oid, NULL, &err) && oid == 0;
}

/* A load that makes the whole schema stops at code whose owner we cannot act as. Any other owner
 * matters once it changes its objects. */
static void check_owners(struct target *target, struct sql *source, bool creates_all,
                         struct map *roles, struct checklist *list)
{
    struct error err;
    struct sql_rows *rows = sql_query(source, owners_query, NULL, &err);
    if (rows == NULL) {
        checklist_note(list, "roles", false, &err);
    }
    while (sql_rows_next(rows)) {
        bool stops = creates_all && sql_rows_int(rows, 1) != 0 && !pg_owners_are_ignored(target);
        check_role(target->db, sql_rows_text(rows, 0), stops ? CHECKLIST_FAILED : CHECKLIST_WARNING,
                   roles, list);
    }
    sql_rows_free(rows);
}

/* A source that cannot be reached has been reported, and only a load needs it for this. */
static void check_against_source(struct target *target, const struct target_demands *demands,
                                 size_t missing_count, struct map *roles, struct checklist *list)
{
    const struct postgres_options options = {.application = "lockstep check",
                                             .connect_timeout_ms = SOURCE_TIMEOUT_MS};
    struct error err;
    struct sql *source = postgres_open(demands->source, &options, &err);
    if (missing_count > 0) {
        checklist_note(list, "pg_dump", source != NULL && pg_dump_check(source, &err), &err);
    }
    if (source != NULL) {
        check_owners(target, source, missing_count > 0 && missing_count == demands->tables->count,
                     roles, list);
    }
    sql_close(source);
}

void pg_target_check(struct target *target, const struct target_demands *demands,
                     struct checklist *list)
{
    struct sql *db = target->db;
    bool from_postgres = is_from_postgres(demands);
    checklist_require(list, "server", db, server_query, NULL);
    pg_target_check_standbys(db, list);
    check_replica_role(db, list);
    checklist_require(list, "schema lockstep", db, own_schema_query, NULL);
    struct map roles = {0};
    size_t missing_count = 0;
    for (size_t i = 0; i < demands->tables->count; i++) {
        const struct table *table = &demands->tables->items[i].table;
        if (demands->due[i] && is_missing(db, table->name)) {
            missing_count++;
            checklist_ask(list, "tables", CHECKLIST_FAILED, db, create_query,
                          SQL_ARGS(sql_text(table->name), sql_int(from_postgres)));
        } else {
            check_table(target, table, from_postgres, &roles, list);
        }
    }
    if (from_postgres && (missing_count > 0 || demands->replays)) {
        check_against_source(target, demands, missing_count, &roles, list);
    }
    checklist_conclude(list, "roles");
    map_free(&roles, NULL);
}
