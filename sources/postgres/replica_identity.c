#include "sources/postgres/replica_identity.h"

#include "base/buf.h"
#include "base/log.h"
#include "base/mem.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/table_lock.h"

#include <stdlib.h>

/* Each note reads OID=d for DEFAULT, OID=n for NOTHING, or OID=OID for an index. */
#define COMMENT_START "Made by Lockstep. Replica identities to put back:"

/* `ours` is what the publication $1 covers, and `notes` what any group has noted. */
#define COMMON_TABLES                                                                              \
    "WITH RECURSIVE " PG_TABLE_TREE ","                                                            \
    " ours AS MATERIALIZED (SELECT t.root, t.oid FROM tree t"                                      \
    "  JOIN pg_publication_rel m ON m.prrelid = t.root"                                            \
    "  JOIN pg_publication p ON p.oid = m.prpubid AND p.pubname = $1),"                            \
    " notes AS (SELECT p.pubname, m[1]::oid AS oid, m[2] AS was FROM pg_publication p,"            \
    "  regexp_matches(obj_description(p.oid, 'pg_publication'),"                                   \
    "                 ' ([0-9]{1,10})=([dn]|[0-9]{1,10})', 'g') m"                                 \
    "  WHERE starts_with(obj_description(p.oid, 'pg_publication'), '" COMMENT_START "'))"

/* A partition's changes travel with the key of its root, so it must log at least those columns. */
static const char needs_query[] = COMMON_TABLES
    ", keys AS MATERIALIZED (SELECT o.root, c.oid, c.relkind, c.relreplident,"
    "   " PG_REPLICA_IDENTITY " AS key FROM ours o JOIN pg_class c ON c.oid = o.oid)"
    " SELECT k.oid::regclass::text, k.oid || '=' || coalesce("
    "   (SELECT indexrelid::text FROM pg_index WHERE indrelid = k.oid AND indisreplident),"
    "   CASE k.relreplident WHEN 'n' THEN 'n' ELSE 'd' END)"
    " FROM (SELECT *, " PG_ROOT_KEY " AS root_key FROM keys) AS k"
    " WHERE (k.oid = k.root OR k.relkind = 'r') AND k.key <> '*'"
    "  AND (k.key = '' OR k.key <> k.root_key) ORDER BY k.oid";

static const char kept_query[] =
    COMMON_TABLES " SELECT DISTINCT ON (oid) oid || '=' || was FROM notes JOIN ours USING (oid)"
                  " JOIN pg_class c USING (oid) WHERE c.relreplident = 'f' ORDER BY oid";

/* The last column names another publication that still depends on the setting. */
static const char left_query[] = COMMON_TABLES
    " SELECT c.oid::regclass::text, coalesce("
    "   (SELECT 'USING INDEX ' || quote_ident(i.relname) FROM pg_index x"
    "    JOIN pg_class i ON i.oid = x.indexrelid"
    "    WHERE x.indrelid = c.oid AND x.indexrelid::text = was),"
    "   CASE was WHEN 'n' THEN 'NOTHING' ELSE 'DEFAULT' END),"
    "  (SELECT min(t.pubname::text) FROM pg_publication_tables t"
    "   JOIN pg_publication p USING (pubname) JOIN pg_namespace n ON n.nspname = t.schemaname"
    "   JOIN pg_class m ON m.relnamespace = n.oid AND m.relname = t.tablename"
    "   WHERE (p.pubupdate OR p.pubdelete)"
    "    AND (m.oid = c.oid OR m.oid IN (SELECT pg_partition_ancestors(c.oid)::oid)))"
    " FROM notes JOIN pg_class c USING (oid)"
    " WHERE notes.pubname = $1 AND c.relreplident = 'f' AND c.oid NOT IN (SELECT oid FROM ours)"
    " ORDER BY c.oid";

/* From version 18 on, the server refuses to change such a row. A table without a key counts as
 * having all of its columns for one. */
#define GENERATED_IN_IDENTITY                                                                      \
    " FROM ours JOIN pg_class c USING (oid)"                                                       \
    " JOIN pg_attribute g ON g.attrelid = c.oid AND g.attgenerated <> '' AND NOT g.attisdropped"   \
    " WHERE current_setting('server_version_num')::int >= 180000"                                  \
    " AND string_to_array(coalesce(nullif(" PG_REPLICA_IDENTITY ", ''), '*'), ',')"                \
    "  && ARRAY['*', quote_ident(g.attname)] AND (c.relkind = 'r' OR c.oid = root)"

static const char generated_query[] =
    COMMON_TABLES " SELECT c.oid::regclass::text, g.attname::text" GENERATED_IN_IDENTITY " LIMIT 1";

static const char unserved_query[] = COMMON_TABLES
    " SELECT string_agg(DISTINCT 'ONLY ' || root::regclass::text, ', ')" GENERATED_IN_IDENTITY;

bool replica_identity_begin(struct pg_source *source, struct error *err)
{
    if (!sql_begin(source->db, SQL_WRITE, err)) {
        return false;
    }
    /* The source may be fenced against the application. What we do is no schema change. */
    if (!sql_script(source->db,
                    "SET TRANSACTION READ WRITE; SET LOCAL lockstep.quiet = on;"
                    "SELECT pg_advisory_xact_lock(" PG_PUBLICATIONS_LOCK ")",
                    err)) {
        sql_rollback(source->db);
        return false;
    }
    return true;
}

static struct sql_rows *ask(struct pg_source *source, const char *query, struct error *err)
{
    return sql_query(source->db, query, SQL_ARGS(sql_text(source->publication.text)), err);
}

static bool set_identity(struct pg_source *source, const char *table, const char *identity,
                         struct error *err)
{
    char *statement = mem_format("ALTER TABLE ONLY %s REPLICA IDENTITY %s", table, identity);
    char *only = mem_format("ONLY %s", table);
    bool ok =
        table_lock(source, only, "ACCESS EXCLUSIVE", err) && sql_script(source->db, statement, err);
    free(only);
    if (!ok) {
        error_record_context(err, "setting the replica identity of table %s", table);
    }
    if (!ok && !error_is_transient(err)) {
        err->kind = ERROR_INPUT;
        error_record_hint(err, "as its owner, run: %s;", statement);
    }
    free(statement);
    return ok;
}

static bool put_back(struct pg_source *source, struct error *err)
{
    struct sql_rows *rows = ask(source, left_query, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        const char *table = sql_rows_text(rows, 0);
        const char *identity = sql_rows_text(rows, 1);
        const char *other = sql_rows_text(rows, 2);
        if (other != NULL) {
            log_info("table %s keeps REPLICA IDENTITY FULL for publication %s", table, other);
        } else {
            log_info("putting back REPLICA IDENTITY %s on table %s", identity, table);
            ok = set_identity(source, table, identity, err);
        }
    }
    sql_rows_free(rows);
    return ok;
}

static bool keep_notes(struct pg_source *source, struct buf *comment, struct error *err)
{
    struct sql_rows *rows = ask(source, kept_query, err);
    while (sql_rows_next(rows)) {
        buf_add_format(comment, " %s", sql_rows_text(rows, 0));
    }
    return sql_rows_end(rows);
}

static bool give_identities(struct pg_source *source, struct buf *comment, struct error *err)
{
    struct sql_rows *rows = ask(source, needs_query, err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        const char *table = sql_rows_text(rows, 0);
        log_info("table %s has no replica identity: setting REPLICA IDENTITY FULL on it while it is"
                 " replicated",
                 table);
        ok = set_identity(source, table, "FULL", err);
        buf_add_format(comment, " %s", sql_rows_text(rows, 1));
    }
    sql_rows_free(rows);
    return ok;
}

static bool check_generated(struct pg_source *source, struct error *err)
{
    struct sql_rows *rows = ask(source, generated_query, err);
    bool ok = rows != NULL;
    if (ok && sql_rows_next(rows)) {
        error_record(err, ERROR_INPUT,
                     "table %s cannot be replicated: its replica identity would include the"
                     " generated column %s, and the server would refuse UPDATE and DELETE",
                     sql_rows_text(rows, 0), sql_rows_text(rows, 1));
        ok = error_hint(err, "give it a primary key of ordinary columns and REPLICA IDENTITY"
                             " DEFAULT, or add it to ignore_tables");
    }
    sql_rows_free(rows);
    return ok;
}

bool replica_identity_settle(struct pg_source *source, struct error *err)
{
    struct buf comment = {0};
    buf_add_format(&comment, "COMMENT ON PUBLICATION %s IS '" COMMENT_START,
                   source->publication.text);
    bool ok = put_back(source, err) && keep_notes(source, &comment, err) &&
              give_identities(source, &comment, err) && check_generated(source, err);
    buf_add_char(&comment, '\'');
    ok = ok && sql_script(source->db, buf_text(&comment), err);
    buf_free(&comment);
    return ok;
}

/* Putting identities back waits for the tables' users, so it comes second. */
bool replica_identity_release(struct pg_source *source, struct error *err)
{
    char *tables = NULL;
    if (!sql_query_text(source->db, unserved_query, SQL_ARGS(sql_text(source->publication.text)),
                        &tables, err)) {
        return false;
    }
    if (tables == NULL) {
        return true;
    }
    char *statement =
        mem_format("ALTER PUBLICATION %s DROP TABLE %s", source->publication.text, tables);
    bool ok = replica_identity_begin(source, err) &&
              sql_finish(source->db, sql_script(source->db, statement, err), err) &&
              replica_identity_begin(source, err) &&
              sql_finish(source->db, replica_identity_settle(source, err), err);
    free(statement);
    free(tables);
    return ok || error_wrap(err, "unpublishing a table that has a generated column and no key");
}
