#include "sources/postgres/ddl/install.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/stop.h"
#include "sources/postgres/ddl/script.h"
#include "sources/postgres/replica_identity.h"
#include "sources/postgres/table_lock.h"
#include "sources/postgres/truncate_log.h"

enum {
    POLL_MS = 20,
    POLLS_BEFORE_SAYING = 100,
};

/* One transaction. `number` is the step's own, both ways. */
typedef bool step_fn(struct pg_source *source, int64_t *number, struct error *err);

static bool run_step(struct pg_source *source, step_fn *step, int64_t *number, struct error *err)
{
    int64_t began_us = clock_monotonic_us();
    for (;;) {
        int64_t result = *number;
        if (replica_identity_begin(source, err) &&
            sql_finish(source->db, step(source, &result, err), err)) {
            *number = result;
            return true;
        }
        if (!table_lock_may_retry(source, began_us, err)) {
            return false;
        }
    }
}

/* Does nothing, and gives 1, where the schema is absent or not for this role. */
static bool call(struct pg_source *source, const char *query, int64_t *result, struct error *err)
{
    bool is_callable = false;
    *result = 1;
    return sql_query_bool(source->db, "SELECT " PG_DDL_IS_CALLABLE "::int", NULL, &is_callable,
                          err) &&
           (!is_callable ||
            sql_query_int(source->db, query, SQL_ARGS(sql_text(source->publication.text)), result,
                          err));
}

static bool add_group(struct pg_source *source, int64_t *had_schema, struct error *err)
{
    return sql_query_int(source->db, "SELECT " PG_DDL_IS_CALLABLE "::int", NULL, had_schema, err) &&
           (*had_schema != 0 || sql_script(source->db, ddl_script, err)) &&
           sql_exec(source->db, "SELECT lockstep_source.add_group($1, $2)",
                    SQL_ARGS(sql_text(source->publication.text), sql_int(source->ddl_rows_bytes)),
                    err);
}

static bool adopt_tables(struct pg_source *source, int64_t *last, struct error *err)
{
    return sql_query_int(source->db, "SELECT lockstep_source.adopt_tables($1)",
                         SQL_ARGS(sql_int(*last)), last, err);
}

static bool publish_all(struct pg_source *source, int64_t *unused, struct error *err)
{
    return call(source, "SELECT 1 FROM lockstep_source.publish_all($1)", unused, err);
}

static bool finish_publishing(struct pg_source *source, int64_t *unused, struct error *err)
{
    return call(source, "SELECT 1 FROM lockstep_source.finish_publishing($1)", unused, err) &&
           truncate_log_remove(source, err);
}

/* Until the transactions that are writing to this database now have ended. */
static bool await_writers(struct pg_source *source, struct error *err)
{
    static const char writers[] =
        "SELECT array_agg(xid)::text, string_agg(name, ' and ') FROM (SELECT backend_xid,"
        "  format('the transaction of process %s (user %s, application %L)', pid, usename, "
        "application_name)"
        "  FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"
        " UNION ALL SELECT transaction, format('prepared transaction %L', gid)"
        "  FROM pg_prepared_xacts WHERE database = current_database()) AS writers(xid, name)";
    struct sql_rows *rows = sql_query(source->db, writers, NULL, err);
    bool ok = sql_rows_next(rows);
    for (int64_t left = 1, polls = 0; ok && left > 0; polls++) {
        const char *xids = sql_rows_text(rows, 0);
        if (polls == POLLS_BEFORE_SAYING) {
            log_info("group %s: waiting at the source for the end of %s", source->group,
                     sql_rows_text(rows, 1));
        }
        ok = sql_query_int(source->db,
                           "SELECT count(*) FROM pg_locks"
                           " WHERE transactionid = ANY ($1::text::xid[]) AND granted",
                           SQL_ARGS(sql_text(xids)), &left, err) &&
             (left == 0 || stop_wait(-1, POLL_MS) ||
              error_set(err, ERROR_HELD, "a transaction at the source has not ended"));
    }
    sql_rows_free(rows);
    return ok;
}

static bool adopt_all(struct pg_source *source, struct error *err)
{
    int64_t last = 0;
    bool ok = true;
    do {
        ok = run_step(source, adopt_tables, &last, err);
    } while (ok && last != 0);
    return ok;
}

bool ddl_adopt_unseen(struct pg_source *source, struct error *err)
{
    bool has_any = false;
    return sql_query_bool(
               source->db,
               "SELECT 1 FROM pg_class c WHERE oid >= 16384 AND relkind = 'r'"
               " AND relpersistence = 'p' AND relreplident = 'd' AND NOT relhasindex LIMIT 1",
               NULL, &has_any, err) &&
           (!has_any || adopt_all(source, err));
}

/* A transaction that is older than the triggers may yet commit a table that they have not seen.
 * Without a slot, the database may come from a dump, whose notes of OIDs are another's. */
bool ddl_install(struct pg_source *source, struct error *err)
{
    const struct sql_arg *name = SQL_ARGS(sql_text(source->publication.text));
    const struct pg_source_name slots = pg_source_slot_pattern(source);
    int64_t number = 0;
    bool is_intact = false;
    bool has_retired = false;
    bool ok =
        sql_query_bool(
            source->db,
            "SELECT (" PG_DDL_IS_INTACT " AND EXISTS (SELECT FROM pg_replication_slots WHERE "
            "slot_name ~ $2 AND database = current_database()))::int",
            SQL_ARGS(sql_text(source->publication.text), sql_text(slots.text)), &is_intact, err) &&
        run_step(source, add_group, &number, err) && CRASH_POINT("capture.ddl_triggers_made") &&
        (is_intact ||
         (await_writers(source, err) && adopt_all(source, err) &&
          CRASH_POINT("capture.ddl_tables_adopted") &&
          run_step(source, publish_all, &number, err) && CRASH_POINT("capture.ddl_published"))) &&
        sql_query_bool(source->db,
                       "SELECT 1 FROM pg_publication"
                       " WHERE pubname = 'lockstep_retired_' || right($1, 21)",
                       name, &has_retired, err) &&
        (!has_retired || await_writers(source, err)) &&
        run_step(source, finish_publishing, &number, err);
    return ok || error_wrap(err, "setting the source up to log schema changes");
}

bool ddl_unpublish(struct pg_source *source, struct error *err)
{
    int64_t unused = 0;
    return call(source, "SELECT 1 FROM lockstep_source.unpublish($1)", &unused, err);
}

static bool remove_some(struct pg_source *source, int64_t *is_done, struct error *err)
{
    return call(source, "SELECT lockstep_source.remove_group($1)::int", is_done, err);
}

bool ddl_remove(struct pg_source *source, struct error *err)
{
    for (int64_t is_done = 0; is_done == 0;) {
        if (!run_step(source, remove_some, &is_done, err)) {
            return error_wrap(err, "removing the logging of schema changes");
        }
    }
    return true;
}
