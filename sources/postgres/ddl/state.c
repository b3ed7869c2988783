/* Whether the source logs schema changes for the group, and what stands in the way. */
#include "base/buf.h"
#include "sources/postgres/catalog.h"
#include "sources/postgres/ddl/install.h"
#include "sources/postgres/ddl/script.h"
#include "sources/postgres/replica_identity.h"

enum {
    AT_IS_ON,
    AT_IS_SETTLED,
    AT_IS_CALLABLE,
};

static const char state_query[] =
    "SELECT " PG_DDL_IS_ON "::int, (" PG_DDL_IS_INTACT " AND NOT EXISTS (SELECT FROM pg_publication"
    " WHERE pubname = 'lockstep_retired_' || right($1, 21)))::int, " PG_DDL_IS_CALLABLE "::int";

#define VIRTUAL_OBSTACLE                                                                           \
    "SELECT format('%s has a virtual generated column and no key, so the source would"             \
    " refuse UPDATE and DELETE there once all tables are published', c.oid::regclass),"            \
    "  'give it a primary key and REPLICA IDENTITY DEFAULT' FROM pg_class c"                       \
    "  WHERE current_setting('server_version_num')::int >= 180000 AND relkind = 'r'"               \
    "  AND relpersistence = 'p' AND " PG_REPLICA_IDENTITY " IN ('', '*')"                          \
    "  AND c.oid IN (SELECT attrelid FROM pg_attribute WHERE attgenerated = 'v') LIMIT 1"

/* Each row is a cause and its fix. $1 is the group. */
static const char obstacles_query[] =
    "SELECT 'schema lockstep_source is not Lockstep''s: ' || rolname || ' owns it',"
    "  'rename that schema' FROM pg_namespace JOIN pg_roles r ON r.oid = nspowner"
    "  WHERE nspname = 'lockstep_source' AND NOT rolsuper"
    " UNION ALL SELECT format('role %I may not create event triggers', rolname),"
    "  format('run ALTER ROLE %I SUPERUSER; at the source, or have a superuser run what this"
    " prints: lockstep check %s --source-script', rolname, $1::text)"
    "  FROM pg_roles WHERE rolname = current_user AND NOT rolsuper AND NOT " PG_DDL_IS_CALLABLE
    " UNION ALL SELECT format('subscribers to publication %I, which is FOR ALL TABLES, would stop"
    " at Lockstep''s log', pubname), 'make that publication list its tables or schemas'"
    "  FROM pg_publication WHERE puballtables AND NOT starts_with(pubname, 'lockstep_')"
    " UNION ALL " VIRTUAL_OBSTACLE;

/* Frees `rows`. */
static bool read_obstacle(struct sql_rows *rows, struct error *obstacle)
{
    if (sql_rows_next(rows)) {
        error_record(obstacle, ERROR_INPUT, "schema changes are not replicated: %s",
                     sql_rows_text(rows, 0));
        error_record_hint(obstacle, "%s", sql_rows_text(rows, 1));
    }
    return sql_rows_end(rows);
}

bool pg_source_read_ddl(struct source *base, struct source_ddl *ddl, struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    const struct sql_arg *name = SQL_ARGS(sql_text(source->publication.text));
    struct sql_rows *rows = sql_query(source->db, state_query, name, err);
    bool has_row = sql_rows_next(rows);
    bool is_settled = has_row && sql_rows_int(rows, AT_IS_SETTLED) != 0;
    bool is_callable = has_row && sql_rows_int(rows, AT_IS_CALLABLE) != 0;
    *ddl = (struct source_ddl){.is_on = has_row && sql_rows_int(rows, AT_IS_ON) != 0};
    int64_t rows_bytes = source->ddl_rows_bytes;
    bool ok = sql_rows_end(rows);
    if (source->ddl == DDL_OFF) {
        ddl->is_due = ddl->is_on;
    } else if (!ddl->is_on) {
        ok = ok && read_obstacle(sql_query(source->db, obstacles_query,
                                           SQL_ARGS(sql_text(source->group)), err),
                                 &ddl->obstacle);
        ddl->is_due = ddl->obstacle.kind == ERROR_NONE || source->ddl == DDL_ON;
    } else if (is_callable) {
        ok = sql_query_int(source->db, "SELECT lockstep_source.rows_bytes($1)", name, &rows_bytes,
                           err);
        ddl->is_due = !is_settled || rows_bytes != source->ddl_rows_bytes;
    }
    return ok || error_wrap(err, "asking whether the source logs schema changes");
}

static bool ask_is_withheld(struct pg_source *source, bool *is_withheld, struct error *err)
{
    return sql_query_bool(source->db, "SELECT " PG_DDL_IS_WITHHELD "::int",
                          SQL_ARGS(sql_text(source->publication.text)), is_withheld, err);
}

bool ddl_read_withheld(struct pg_source *source, struct source_ddl *ddl, struct error *err)
{
    bool is_withheld = false;
    bool ok = ask_is_withheld(source, &is_withheld, err);
    ddl->is_due |= is_withheld;
    return ok && (!is_withheld || read_obstacle(sql_query(source->db, VIRTUAL_OBSTACLE, NULL, err),
                                                &ddl->obstacle));
}

/* The lock waits for a transaction whose commit is in the log, and does not show yet. */
bool ddl_check_not_withheld(struct pg_source *source, struct error *err)
{
    bool is_withheld = false;
    if (!sql_script(source->db, "SELECT pg_advisory_xact_lock(" PG_PUBLICATIONS_LOCK ")", err) ||
        !ask_is_withheld(source, &is_withheld, err)) {
        return false;
    }
    return !is_withheld || error_set(err, ERROR_HELD,
                                     "a table at the source has just been left with a virtual "
                                     "generated column and no key");
}

char *pg_source_ddl_script(struct source *base)
{
    struct buf out = {0};
    struct buf role = {0};
    buf_add_quoted(&role, PQuser(postgres_handle(pg_source_of(base)->db)), '"');
    buf_add_format(&out,
                   "BEGIN;\n\n%s\nGRANT USAGE ON SCHEMA lockstep_source TO %s;\n"
                   "GRANT EXECUTE ON FUNCTION lockstep_source.add_group,"
                   " lockstep_source.rows_bytes,\n    lockstep_source.adopt_tables,"
                   " lockstep_source.publish_all, lockstep_source.finish_publishing,\n"
                   "    lockstep_source.unpublish, lockstep_source.remove_group TO %s;\n\n"
                   "COMMIT;\n",
                   ddl_script, buf_text(&role), buf_text(&role));
    buf_free(&role);
    return buf_take(&out);
}
