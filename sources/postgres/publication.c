/* The group's one publication, which all its slots read through. */
#include "base/buf.h"
#include "base/clock.h"
#include "base/deadline.h"
#include "base/map.h"
#include "base/mem.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/ddl/install.h"
#include "sources/postgres/promotion.h"
#include "sources/postgres/replica_identity.h"
#include "sources/postgres/table_lock.h"
#include "sources/postgres/truncate_log.h"

#include <stdlib.h>
#include <string.h>

#define PUBLICATION_OPTIONS                                                                        \
    "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true)"

#define OUR_SLOTS "FROM pg_replication_slots WHERE slot_name ~ $1 AND database = current_database()"

#define SQLSTATE_DENIED "42501"
#define SQLSTATE_GONE "42704"
#define SQLSTATE_IN_USE "55006"

enum {
    AT_NAME, /* NULL for a member that is no longer a table of its own. */
    AT_QUOTED,
    AT_IS_MEMBER,
    AT_IS_OURS,
    AT_UNLOGGED,
    AT_FOREIGN,
    AT_OWNER_FIX, /* What makes us its owner. It never grants the role of a superuser. */
    AT_IS_FILTERED,
    AT_IS_EXTENSIONS,
};

/* Row filters and column lists came with version 15, hence the detour through JSON. */
static const char tables_query[] =
    "WITH RECURSIVE " PG_TABLE_TREE ","
    " members AS (SELECT m.prrelid AS oid,"
    "   coalesce(to_jsonb(m) ->> 'prqual', to_jsonb(m) ->> 'prattrs') IS NOT NULL AS is_filtered"
    "  FROM pg_publication_rel m JOIN pg_publication p ON p.oid = m.prpubid AND p.pubname = $1"
    "  WHERE m.prrelid IS DISTINCT FROM " PG_TRUNCATE_LOG "),"
    " unsent AS (SELECT t.root AS oid,"
    "   min(c.oid::regclass::text) FILTER (WHERE c.relkind = 'r') AS unlogged,"
    "   min(c.oid::regclass::text) FILTER (WHERE c.relkind = 'f') AS elsewhere"
    "  FROM tree t JOIN pg_class c ON c.oid = t.oid"
    "  WHERE c.relpersistence = 'u' OR c.relkind = 'f' GROUP BY t.root)"
    " SELECT name, oid::regclass::text, (is_filtered IS NOT NULL)::int,"
    "  pg_has_role(relowner, 'USAGE')::int, unlogged, elsewhere,"
    "  CASE WHEN relowner IN (SELECT oid FROM pg_roles WHERE rolsuper)"
    "   THEN format('ALTER TABLE %s OWNER TO %I;', oid::regclass, current_user)"
    "   ELSE format('GRANT %s TO %I;', relowner::regrole, current_user) END,"
    "  is_filtered::int, (oid IN " PG_CONFIGURATION ")::int"
    " FROM roots FULL JOIN members USING (oid) LEFT JOIN unsent USING (oid)"
    " JOIN pg_class USING (oid) ORDER BY oid";

static bool run(struct pg_source *source, const char *verb, const char *rest, struct error *err)
{
    char *statement = mem_format("%s PUBLICATION %s %s", verb, source->publication.text, rest);
    bool ok = sql_script(source->db, statement, err);
    free(statement);
    return ok || error_wrap(err, "publication %s", source->publication.text);
}

static bool ensure_publication(struct pg_source *source, struct error *err)
{
    enum {
        ABSENT,
        ALTERED,
        INTACT
    };
    int64_t state = ABSENT;
    if (!sql_query_int(source->db,
                       "SELECT 1 + (pubinsert AND pubupdate AND pubdelete AND pubtruncate"
                       " AND pubviaroot)::int FROM pg_publication WHERE pubname = $1",
                       SQL_ARGS(sql_text(source->publication.text)), &state, err)) {
        return false;
    }
    if (state != ABSENT) {
        return state == INTACT || run(source, "ALTER", "SET " PUBLICATION_OPTIONS, err);
    }
    if (run(source, "CREATE", "WITH " PUBLICATION_OPTIONS, err)) {
        return true;
    }
    if (strcmp(postgres_sqlstate(source->db), SQLSTATE_DENIED) == 0) {
        PGconn *connection = postgres_handle(source->db);
        struct buf grant = {0};
        buf_add_quoted(&grant, PQdb(connection), '"');
        buf_add_text(&grant, " TO ");
        buf_add_quoted(&grant, PQuser(connection), '"');
        err->kind = ERROR_INPUT;
        error_record_hint(err, "at the source, run: GRANT CREATE ON DATABASE %s;",
                          buf_text(&grant));
        buf_free(&grant);
    }
    return false;
}

static bool check_logged(const struct sql_rows *row, struct error *err)
{
    const char *name = sql_rows_text(row, AT_NAME);
    const char *unlogged = sql_rows_text(row, AT_UNLOGGED);
    const char *foreign = sql_rows_text(row, AT_FOREIGN);
    if (unlogged != NULL) {
        error_record(err, ERROR_INPUT, "table %s cannot be replicated: %s is unlogged", name,
                     unlogged);
        return error_hint(err, "run ALTER TABLE %s SET LOGGED; or add %s to ignore_tables",
                          unlogged, name);
    }
    if (foreign != NULL) {
        error_record(err, ERROR_INPUT,
                     "table %s cannot be replicated: its partition %s is a foreign table", name,
                     foreign);
        return error_hint(err, "detach that partition, or add %s to ignore_tables", name);
    }
    return true;
}

static bool check_owned(const struct sql_rows *row, struct error *err)
{
    const char *name = sql_rows_text(row, AT_NAME);
    if (sql_rows_int(row, AT_IS_MEMBER) == 0 && sql_rows_int(row, AT_IS_OURS) == 0) {
        error_record(err, ERROR_INPUT, "table %s can be published only by its owner", name);
        /* An extension's owner is often a superuser. */
        return sql_rows_int(row, AT_IS_EXTENSIONS) != 0
                   ? error_hint(err,
                                "it is an extension's configuration table: give it the owner "
                                "of the other tables, or add %s to ignore_tables",
                                name)
                   : error_hint(err, "at the source, run: %s", sql_rows_text(row, AT_OWNER_FIX));
    }
    return true;
}

/* ONLY, since a table that inherits from another is replicated under its own name or not at all. */
static void add_to_clause(struct buf *clause, const char *verb, const struct sql_rows *row)
{
    buf_add_format(clause, "%s ONLY %s", clause->size == 0 ? verb : ",",
                   sql_rows_text(row, AT_QUOTED));
}

/* A transaction that writes to a table both before and after it is added can leave a running
 * decoder believing, for good, that the table is not published; servers before May 2025 do. So
 * wait until no writer is open. With no slot there is no decoder. */
static bool exclude_writers(struct pg_source *source, const char *tables, struct error *err)
{
    struct pg_source_name pattern = pg_source_slot_pattern(source);
    int64_t slots = 0;
    if (!sql_query_int(source->db, "SELECT count(*) " OUR_SLOTS, SQL_ARGS(sql_text(pattern.text)),
                       &slots, err)) {
        return false;
    }
    if (slots == 0) {
        return true;
    }
    /* This lock keeps no writer out, so it can wait as long as autovacuum takes to give way. */
    char *script = mem_format("LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE", tables);
    bool ok = sql_script(source->db, script, err);
    free(script);
    return ok && table_lock(source, tables, "SHARE", err);
}

/* Tables that stay are not touched: no lock is taken on them, and their audit sees no break. */
static bool change_members(struct pg_source *source, const struct definitions *tables,
                           struct error *err)
{
    struct map wanted = {0};
    bool *found = mem_zeroed(tables->count + 1, sizeof *found);
    for (size_t i = 0; i < tables->count; i++) {
        const char *name = tables->items[i].table.name;
        map_put(&wanted, name, strlen(name), &found[i]);
    }
    struct buf drop = {0};
    struct buf add = {0};
    struct buf lock = {0};
    struct sql_rows *rows =
        sql_query(source->db, tables_query, SQL_ARGS(sql_text(source->publication.text)), err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        const char *name = sql_rows_text(rows, AT_NAME);
        bool *is_found = name == NULL ? NULL : map_get(&wanted, name, strlen(name));
        bool is_member = sql_rows_int(rows, AT_IS_MEMBER) != 0;
        bool is_filtered = sql_rows_int(rows, AT_IS_FILTERED) != 0;
        if (is_member && (is_found == NULL || is_filtered)) {
            add_to_clause(&drop, "DROP TABLE", rows);
        }
        if (is_found != NULL) {
            *is_found = true;
            ok = check_logged(rows, err) && check_owned(rows, err);
            if (!is_member || is_filtered) {
                add_to_clause(&add, "ADD TABLE", rows);
                buf_add_format(&lock, "%s%s", lock.size == 0 ? "" : ", ",
                               sql_rows_text(rows, AT_QUOTED));
            }
        }
    }
    for (size_t i = 0; ok && i < tables->count; i++) {
        ok = found[i] ||
             error_set(err, ERROR_INPUT, "the source has no table %s", tables->items[i].table.name);
    }
    ok = ok && (drop.size == 0 || run(source, "ALTER", buf_text(&drop), err)) &&
         (add.size == 0 || (exclude_writers(source, buf_text(&lock), err) &&
                            run(source, "ALTER", buf_text(&add), err)));
    sql_rows_free(rows);
    buf_free(&lock);
    buf_free(&add);
    buf_free(&drop);
    map_free(&wanted, NULL);
    free(found);
    return ok;
}

static bool track(struct pg_source *source, const struct definitions *tables, struct error *err)
{
    if (!replica_identity_begin(source, err)) {
        return false;
    }
    /* One transaction, so the application never meets a published table without an identity. */
    bool ok = ddl_unpublish(source, err) && ensure_publication(source, err) &&
              change_members(source, tables, err) && replica_identity_settle(source, err);
    return sql_finish(source->db, ok, err);
}

static bool publish_listed(struct pg_source *source, const struct definitions *tables,
                           struct error *err)
{
    int64_t began_us = clock_monotonic_us();
    while (!track(source, tables, err)) {
        if (!table_lock_may_retry(source, began_us, err)) {
            return false;
        }
    }
    return ddl_remove(source, err);
}

static bool check_all_logged(struct pg_source *source, const struct definitions *tables,
                             struct error *err)
{
    struct sql_rows *rows =
        sql_query(source->db, tables_query, SQL_ARGS(sql_text(source->publication.text)), err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        const char *name = sql_rows_text(rows, AT_NAME);
        bool is_unsent =
            sql_rows_text(rows, AT_UNLOGGED) != NULL || sql_rows_text(rows, AT_FOREIGN) != NULL;
        ok = !is_unsent || name == NULL || definitions_find(tables, name) == NULL ||
             check_logged(rows, err);
    }
    sql_rows_free(rows);
    return ok;
}

bool pg_source_track(struct source *base, const struct definitions *tables, struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    struct source_ddl ddl;
    if (!pg_source_read_ddl(base, &ddl, err) || !ddl_read_withheld(source, &ddl, err)) {
        return false;
    }
    if (source->ddl == DDL_ON && ddl.obstacle.kind != ERROR_NONE) {
        *err = ddl.obstacle;
        return false;
    }
    if (source->ddl == DDL_OFF || ddl.obstacle.kind != ERROR_NONE) {
        return publish_listed(source, tables, err);
    }
    return (ddl.is_on || check_all_logged(source, tables, err)) &&
           (!ddl.is_due || ddl_install(source, err));
}

/* A slot in use cannot be dropped, and a capture whose walsender is ended may connect again. */
static bool drop_slots(struct pg_source *source, struct error *err)
{
    struct pg_source_name pattern = pg_source_slot_pattern(source);
    const struct sql_arg *args = SQL_ARGS(sql_text(pattern.text));
    struct deadline deadline = deadline_in(source->timeout_ms);
    while (sql_exec(source->db, "SELECT pg_terminate_backend(active_pid) " OUR_SLOTS " AND active",
                    args, err)) {
        if (sql_exec(source->db, "SELECT pg_drop_replication_slot(slot_name) " OUR_SLOTS, args,
                     err)) {
            return true;
        }
        const char *state = postgres_sqlstate(source->db);
        bool may_pass = strcmp(state, SQLSTATE_IN_USE) == 0 || strcmp(state, SQLSTATE_GONE) == 0;
        if (!may_pass) {
            break;
        }
        if (!deadline_sleep(&deadline)) {
            err->kind = ERROR_HELD;
            error_record_hint(err, "stop the group's captures, and try again");
            break;
        }
    }
    return error_wrap(err, "dropping the replication slots of group %s", source->group);
}

/* Dropping a member takes two locks, and the server has room for only some thousands. So all but
 * the first thousand go beforehand, a thousand to a transaction. Their replica identities stay
 * noted on the publication until that is dropped. */
static bool drop_most_members(struct pg_source *source, struct error *err)
{
    struct sql_rows *rows = sql_query(
        source->db,
        "SELECT 'DROP TABLE ' || string_agg('ONLY ' || prrelid::regclass::text, ', ')"
        " FROM (SELECT prrelid, row_number() OVER () / 1000 AS batch FROM pg_publication_rel"
        "  JOIN pg_publication p ON p.oid = prpubid AND pubname = $1) members"
        " WHERE batch > 0 GROUP BY batch",
        SQL_ARGS(sql_text(source->publication.text)), err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        ok = replica_identity_begin(source, err) &&
             sql_finish(source->db, run(source, "ALTER", sql_rows_text(rows, 0), err), err);
    }
    sql_rows_free(rows);
    return ok;
}

static bool drop_publication(struct pg_source *source, struct error *err)
{
    if (!drop_most_members(source, err) || !replica_identity_begin(source, err)) {
        return false;
    }
    const struct definitions none = {0};
    int64_t exists = 0;
    bool ok = sql_query_int(source->db, "SELECT count(*) FROM pg_publication WHERE pubname = $1",
                            SQL_ARGS(sql_text(source->publication.text)), &exists, err);
    if (ok && exists != 0) {
        ok = change_members(source, &none, err) && replica_identity_settle(source, err) &&
             run(source, "DROP", "", err);
    }
    ok = ok && truncate_log_remove(source, err);
    return sql_finish(source->db, ok, err);
}

bool pg_source_remove(struct source *base, struct error *err)
{
    /* Slots first: they are what can fill the source's disk. */
    struct pg_source *source = pg_source_of(base);
    bool ok =
        drop_slots(source, err) && ddl_remove(source, err) && promotion_drop_marks(source, err);
    int64_t began_us = clock_monotonic_us();
    while (ok && !drop_publication(source, err)) {
        ok = table_lock_may_retry(source, began_us, err);
    }
    return ok;
}

struct sql_rows *pg_source_list_tracked(struct source *base, struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    return sql_query(source->db,
                     "WITH RECURSIVE " PG_TABLE_TREE " SELECT name FROM roots r"
                     " WHERE " PG_IS_PUBLISHED("r.oid"),
                     SQL_ARGS(sql_text(source->publication.text)), err);
}
