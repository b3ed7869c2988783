/* What a PostgreSQL source must allow. Each query gives problems, with their fixes. */
#include "base/buf.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/ddl/install.h"
#include "sources/postgres/promotion.h"

#include <stdlib.h>

static const char standby_query[] =
    "SELECT 'the server is a standby', 'name the primary as the source'"
    " WHERE pg_is_in_recovery()";

static const char wal_level_query[] =
    "SELECT 'wal_level is ' || current_setting('wal_level'),"
    " 'ALTER SYSTEM SET wal_level = logical; then restart the server'"
    " WHERE current_setting('wal_level') <> 'logical'";

/* No size is suggested: one that is too small would cost a slot that is in use. */
static const char slot_limit_query[] =
    "SELECT 'max_slot_wal_keep_size is -1, so while capture is down its slot keeps log until the"
    " disk is full', 'set max_slot_wal_keep_size to what the disk of pg_wal can spare; a slot that"
    " falls further behind is given up, and its group needs verify --repair'"
    " WHERE current_setting('max_slot_wal_keep_size') = '-1'";

/* Capture needs one unless the group, whose slots match $1, has one. A load needs $2 more. */
#define CAPACITY_QUERY(setting, users, condition)                                                  \
    "SELECT format('" setting " is %s, of which %s are in use, and %s more are needed',"           \
    "  allowed, used, needed),"                                                                    \
    " format('ALTER SYSTEM SET " setting " = %s; then restart the server', used + needed + 2)"     \
    " FROM (SELECT current_setting('" setting "')::int AS allowed,"                                \
    "  (SELECT count(*) FROM " users ") AS used,"                                                  \
    "  $2 + (NOT EXISTS (SELECT FROM pg_replication_slots"                                         \
    "                    WHERE slot_name ~ $1 AND " condition "))::int AS needed) s"               \
    " WHERE used + needed > allowed"

static const char slots_query[] =
    CAPACITY_QUERY("max_replication_slots", "pg_replication_slots", "true");
static const char senders_query[] =
    CAPACITY_QUERY("max_wal_senders", "pg_stat_replication", "active");

static const char attribute_query[] =
    "SELECT format('role %I may not replicate', rolname),"
    " format('ALTER ROLE %I REPLICATION;', rolname)"
    " FROM pg_roles WHERE rolname = current_user AND NOT (rolreplication OR rolsuper)";

static const char publication_query[] =
    "SELECT format('role %I may not create a publication', current_user),"
    " format('GRANT CREATE ON DATABASE %I TO %I;', current_database(), current_user)"
    " WHERE NOT has_database_privilege(current_database(), 'CREATE')"
    " AND NOT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)";

/* `claimed` has the tables named in the JSON array $1, and their partitions. */
#define CLAIMED                                                                                    \
    "WITH RECURSIVE " PG_TABLE_TREE ", claimed AS (SELECT r.name, t.root, t.oid"                   \
    " FROM roots r JOIN tree t ON t.root = r.oid"                                                  \
    " WHERE r.name IN (SELECT json_array_elements_text($1::json)))"

/* Nobody should be told to grant a superuser's role. */
static const char owner_query[] =
    CLAIMED " SELECT format('only its owner, %I, may publish table %s', o.rolname, name),"
            "  CASE WHEN o.rolsuper THEN format('ALTER TABLE %s OWNER TO %I;', c.oid::regclass, "
            "current_user)"
            "  ELSE format('GRANT %I TO %I;', o.rolname, current_user) END"
            " FROM claimed JOIN pg_class c USING (oid) JOIN pg_roles o ON o.oid = c.relowner"
            " WHERE c.oid = root AND NOT pg_has_role(c.relowner, 'USAGE') ORDER BY name";

static const char read_query[] = CLAIMED
    " SELECT DISTINCT problem, fix FROM claimed JOIN pg_class c USING (oid), LATERAL (VALUES"
    "  (NOT has_schema_privilege(c.relnamespace, 'USAGE'),"
    "   format('schema %s may not be used', c.relnamespace::regnamespace),"
    "   format('GRANT USAGE ON SCHEMA %s TO %I;', c.relnamespace::regnamespace, current_user)),"
    "  (NOT has_table_privilege(c.oid, 'SELECT'), format('table %s may not be read', name),"
    "   format('GRANT SELECT ON %s TO %I;', c.oid::regclass, current_user)),"
    "  (row_security_active(c.oid), format('row security would hide rows of table %s', name),"
    "   format('ALTER ROLE %I BYPASSRLS;', current_user))) v(found, problem, fix)"
    " WHERE c.oid = root AND found ORDER BY 1";

static const char logged_query[] =
    CLAIMED " SELECT format('changes to %s are not in the log: it is %s', c.oid::regclass,"
            "   CASE c.relkind WHEN 'f' THEN 'a foreign table' ELSE 'unlogged' END),"
            "  CASE c.relkind WHEN 'f' THEN 'detach it,'"
            "  ELSE format('ALTER TABLE %s SET LOGGED;', c.oid::regclass) END"
            "  || format(' or add %s to ignore_tables', name)"
            " FROM claimed JOIN pg_class c USING (oid)"
            " WHERE c.relkind = 'f' OR (c.relkind = 'r' AND c.relpersistence = 'u') ORDER BY 1";

#define UNIDENTIFIED                                                                               \
    " FROM claimed JOIN pg_class c USING (oid)"                                                    \
    " WHERE c.relkind = 'r' AND " PG_REPLICA_IDENTITY " = ''"
#define PUBLISHED                                                                                  \
    " (SELECT prrelid FROM pg_publication_rel m"                                                   \
    "  JOIN pg_publication p ON p.oid = m.prpubid AND p.pubname = $2)"

static const char lost_identity_query[] = CLAIMED
    " SELECT format('%s has no replica identity, so the source refuses UPDATE and DELETE on it',"
    "   c.oid::regclass),"
    "  format('ALTER TABLE %s REPLICA IDENTITY FULL;', c.oid::regclass)" UNIDENTIFIED
    " AND root IN" PUBLISHED " ORDER BY 1";

static const char no_identity_query[] = CLAIMED
    " SELECT format('%s has no key to identify its rows, so it will get REPLICA IDENTITY FULL',"
    "   c.oid::regclass),"
    "  'none is needed; a primary key makes updates and deletes cheaper'" UNIDENTIFIED
    " AND root NOT IN" PUBLISHED " ORDER BY 1";

/* Tried for real: a hosted server may give the right through a role of its own. */
static void check_replication(struct pg_source *source, struct checklist *list)
{
    static const char name[] = "replication right";
    struct error err;
    struct sql *sender = pg_source_connect(source, true, &err);
    size_t before = list->count;
    if (sender == NULL) {
        checklist_ask(list, name, CHECKLIST_FAILED, source->db, attribute_query, NULL);
    }
    if (list->count == before) {
        checklist_note(list, name, sender != NULL, &err);
    }
    sql_close(sender);
}

static char *names_as_json(const struct definitions *tables)
{
    struct buf out = {0};
    buf_add_char(&out, '[');
    for (size_t i = 0; i < tables->count; i++) {
        buf_add_text(&out, i > 0 ? ",\"" : "\"");
        for (const char *at = tables->items[i].table.name; *at != '\0'; at++) {
            if ((unsigned char)*at < ' ' || *at == '"' || *at == '\\') {
                buf_add_format(&out, "\\u%04x", (unsigned)*at);
            } else {
                buf_add_char(&out, *at);
            }
        }
        buf_add_char(&out, '"');
    }
    buf_add_char(&out, ']');
    return buf_take(&out);
}

static void check_ddl(struct pg_source *source, struct source_ddl *ddl, struct checklist *list)
{
    static const char name[] = "schema changes";
    struct error err;
    if (source->ddl == DDL_OFF) {
        return;
    }
    bool ok = pg_source_read_ddl(&source->base, ddl, &err);
    if (ok && ddl->obstacle.kind != ERROR_NONE) {
        checklist_add(list, name, source->ddl == DDL_ON ? CHECKLIST_FAILED : CHECKLIST_WARNING,
                      ddl->obstacle.message, ddl->obstacle.hint);
    } else {
        checklist_note(list, name, ok, &err);
    }
}

/* Once schema changes are logged, no table needs to be published, and an unlogged one has only its
 * shape replicated. */
static void check_tables(struct pg_source *source, const struct definitions *tables, bool logs_ddl,
                         struct checklist *list)
{
    struct sql *db = source->db;
    char *json = names_as_json(tables);
    struct sql_arg names = sql_text(json);
    struct sql_arg publication = sql_text(source->publication.text);
    if (!logs_ddl) {
        checklist_require(list, "table ownership", db, owner_query, SQL_ARGS(names));
    }
    checklist_require(list, "right to read", db, read_query, SQL_ARGS(names));
    checklist_ask(list, "tables are logged", logs_ddl ? CHECKLIST_WARNING : CHECKLIST_FAILED, db,
                  logged_query, SQL_ARGS(names));
    checklist_conclude(list, "tables are logged");
    checklist_ask(list, "replica identity", CHECKLIST_WARNING, db, no_identity_query,
                  SQL_ARGS(names, publication));
    checklist_require(list, "replica identity", db, lost_identity_query,
                      SQL_ARGS(names, publication));
    free(json);
}

void pg_source_check(struct source *base, const struct definitions *tables, bool will_load,
                     struct checklist *list)
{
    struct pg_source *source = pg_source_of(base);
    struct sql *db = source->db;
    struct pg_source_name pattern = pg_source_slot_pattern(source);
    const struct sql_arg *demand = SQL_ARGS(sql_text(pattern.text), sql_int(will_load));
    checklist_require(list, "server", db, standby_query, NULL);
    checklist_require(list, "wal_level", db, wal_level_query, NULL);
    checklist_require(list, "free slots", db, slots_query, demand);
    checklist_require(list, "free walsenders", db, senders_query, demand);
    checklist_ask(list, "log is bounded", CHECKLIST_WARNING, db, slot_limit_query, NULL);
    checklist_conclude(list, "log is bounded");
    promotion_check(source, list);
    check_replication(source, list);
    checklist_require(list, "right to publish", db, publication_query,
                      SQL_ARGS(sql_text(source->publication.text)));
    struct source_ddl ddl = {0};
    check_ddl(source, &ddl, list);
    check_tables(source, tables, ddl.is_on, list);
}
