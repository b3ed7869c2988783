#include "sources/postgres/truncate_log.h"

#include "base/log.h"
#include "base/text.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/replica_identity.h"
#include "sources/postgres/table_lock.h"

#define SQLSTATE_DUPLICATE "42710"

/* Each published root that is partitioned, and its leaves, that lack a trigger. Roots come first,
 * since a leaf's trigger relies on its root's. */
static const char lacking_query[] =
    "WITH RECURSIVE " PG_TABLE_TREE " SELECT t.oid::regclass::text, (t.oid = t.root)::int"
    " FROM tree t JOIN pg_class c ON c.oid = t.oid JOIN pg_publication_rel m ON m.prrelid = t.root"
    " JOIN pg_publication p ON p.oid = m.prpubid AND p.pubname = $1"
    " WHERE c.relkind = CASE WHEN t.oid = t.root THEN 'p' ELSE 'r' END::\"char\""
    " AND t.oid NOT IN (SELECT tgrelid FROM " PG_TRUNCATE_TRIGGERS " g) AND NOT " PG_PUBLISHES_ALL
    " ORDER BY 2 DESC, t.oid";

/* Row security with no policy keeps out everyone but the owner, whatever they are granted.
 *
 * TRUNCATE of the root is sent, and fires the leaves' triggers too. So the root's trigger first
 * counts how many of those are to stay silent. The constraint is left out where its text does not
 * say all: for a key that is an expression, or whose collation calls different texts equal. */
static const char create_script[] =
    "DO $$ BEGIN IF to_regnamespace('lockstep') IS NULL THEN CREATE SCHEMA lockstep; END IF;"
    " END $$; DROP FUNCTION IF EXISTS lockstep.%1$s() CASCADE;"
    "DROP TABLE IF EXISTS lockstep.%1$s;"
    "CREATE TABLE lockstep.%1$s (root text, partition text, condition text);"
    "ALTER TABLE lockstep.%1$s REPLICA IDENTITY FULL, ENABLE ROW LEVEL SECURITY;"
    "ALTER PUBLICATION %1$s ADD TABLE lockstep.%1$s;"
    "CREATE FUNCTION lockstep.%1$s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER"
    " SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO, MDY'"
    " SET standard_conforming_strings = on SET quote_all_identifiers = off AS $$"
    " DECLARE top oid := pg_partition_root(TG_RELID); counter text := '%1$s.silent_' || top;"
    "  silent int := coalesce(nullif(current_setting(counter, true), ''), '0'); logged tid;"
    " BEGIN"
    "  IF TG_WHEN = 'BEFORE' AND top = TG_RELID THEN"
    "   PERFORM set_config(counter, count(*)::text, true) FROM pg_partition_tree(top)"
    "    JOIN pg_trigger ON tgrelid = relid WHERE isleaf AND tgname = TG_NAME"
    "    AND tgenabled = 'A';"
    "  ELSIF TG_WHEN = 'AFTER' AND silent > 0 THEN"
    "   PERFORM set_config(counter, (silent - 1)::text, true);"
    "  ELSIF TG_WHEN = 'AFTER' AND NOT " PG_PUBLISHES_ALL " AND EXISTS (SELECT"
    "   FROM pg_publication_rel m JOIN pg_publication p ON p.oid = m.prpubid"
    "   WHERE m.prrelid = top AND p.pubname = '%1$s') AND to_regclass('lockstep.%1$s') IS NOT"
    "   NULL THEN"
    "   INSERT INTO lockstep.%1$s SELECT " POSTGRES_TABLE_NAME ", TG_RELID::regclass::text,"
    "    CASE WHEN NOT EXISTS (SELECT FROM pg_partition_ancestors(TG_RELID)"
    "     JOIN pg_partitioned_table k ON k.partrelid = relid WHERE k.partexprs IS NOT NULL"
    "     OR EXISTS (SELECT FROM pg_collation o WHERE o.oid = ANY (k.partcollation)"
    "      AND NOT o.collisdeterministic))"
    "    THEN coalesce(pg_get_partition_constraintdef(TG_RELID), 'true') END"
    "    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = top"
    "    RETURNING ctid INTO logged;"
    "   DELETE FROM lockstep.%1$s WHERE ctid = logged;"
    "  END IF;"
    "  RETURN NULL;"
    " END $$;"
    "REVOKE ALL ON FUNCTION lockstep.%1$s() FROM PUBLIC";

/* The application's writers queue behind a wait for the lock, so it is a very short one. */
static const char trigger_script[] =
    "SET LOCAL lock_timeout = 20; CREATE TRIGGER _%1$s %3$s TRUNCATE ON %2$s"
    " EXECUTE FUNCTION lockstep.%1$s(); ALTER TABLE ONLY %2$s ENABLE ALWAYS TRIGGER _%1$s";

static const char remove_script[] =
    "DO $$ BEGIN DROP FUNCTION IF EXISTS lockstep.%1$s() CASCADE;"
    " DROP TABLE IF EXISTS lockstep.%1$s;"
    " BEGIN DROP SCHEMA lockstep;"
    " EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN NULL; END;"
    " END $$";

/* The server fills the script in: the publication's name first, then the other two. */
static bool run(struct pg_source *source, const char *script, const char *table, const char *timing,
                struct error *err)
{
    struct sql_rows *text = sql_query(source->db, "SELECT format($1, $2::text, $3::text, $4::text)",
                                      SQL_ARGS(sql_text(script), sql_text(source->publication.text),
                                               sql_text(table), sql_text(timing)),
                                      err);
    return sql_run_rows(source->db, text, err);
}

static bool create_log(struct pg_source *source, struct error *err)
{
    const char *name = source->publication.text;
    int64_t log = 0;
    if (!replica_identity_begin(source, err)) {
        return false;
    }
    bool ok = sql_query_int(source->db, "SELECT " PG_TRUNCATE_LOG "::int8",
                            SQL_ARGS(sql_text(name)), &log, err) &&
              (log != 0 || run(source, create_script, NULL, NULL, err));
    return sql_finish(source->db, ok, err);
}

static bool create_trigger(struct pg_source *source, const struct sql_rows *row, struct error *err)
{
    const char *timing = sql_rows_int(row, 1) != 0 ? "BEFORE" : "AFTER";
    if (!replica_identity_begin(source, err)) {
        return false;
    }
    bool ok = run(source, trigger_script, sql_rows_text(row, 0), timing, err);
    /* Another capture has just made it, or the user has disabled it. */
    bool exists = !ok && text_equal(postgres_sqlstate(source->db), SQLSTATE_DUPLICATE);
    return sql_finish(source->db, ok, err) || exists;
}

static bool excuse(const struct error *err, const char *table, bool *is_settled)
{
    if (!error_is_transient(err)) {
        log_warning("TRUNCATE of a partition of %s will not be replicated, and would make the "
                    "group diverge: %s",
                    table, err->message);
    }
    *is_settled = *is_settled && !error_is_transient(err);
    return err->kind != ERROR_UNAVAILABLE;
}

bool truncate_log_install(struct pg_source *source, bool *is_settled, struct error *err)
{
    struct sql_rows *rows =
        sql_query(source->db, lacking_query, SQL_ARGS(sql_text(source->publication.text)), err);
    bool ok = rows != NULL;
    *is_settled = true;
    if (ok && sql_rows_next(rows)) {
        bool has_log = create_log(source, err);
        ok = has_log || excuse(err, sql_rows_text(rows, 0), is_settled);
        for (bool more = has_log; ok && more; more = sql_rows_next(rows)) {
            ok = create_trigger(source, rows, err) ||
                 excuse(err, sql_rows_text(rows, 0), is_settled);
        }
    }
    sql_rows_free(rows);
    return ok;
}

/* Dropping a trigger keeps everyone out of its table. */
static bool lock_partitions(struct pg_source *source, struct error *err)
{
    struct sql_rows *rows =
        sql_query(source->db,
                  "SELECT 'ONLY ' || tgrelid::regclass FROM pg_trigger WHERE tgname = ('_' || "
                  "$1)::name AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = tgrelid), "
                  "'USAGE') ORDER BY tgrelid",
                  SQL_ARGS(sql_text(source->publication.text)), err);
    bool ok = rows != NULL;
    while (ok && sql_rows_next(rows)) {
        ok = table_lock(source, sql_rows_text(rows, 0), "ACCESS EXCLUSIVE", err);
    }
    sql_rows_free(rows);
    return ok;
}

bool truncate_log_remove(struct pg_source *source, struct error *err)
{
    const char *name = source->publication.text;
    int64_t count = 0;
    return sql_query_int(source->db,
                         "SELECT count(*) FROM pg_proc p JOIN pg_namespace n"
                         " ON n.oid = p.pronamespace WHERE nspname = 'lockstep' AND proname = $1",
                         SQL_ARGS(sql_text(name)), &count, err) &&
           (count == 0 ||
            (lock_partitions(source, err) && run(source, remove_script, NULL, NULL, err)));
}
