#include "targets/postgres/connection.h"

#include "base/mem.h"
#include "db/postgres/cancel.h"
#include "schema/migrate.h"
#include "targets/ignored_columns.h"
#include "targets/missing_tables.h"
#include "targets/postgres/loading.h"
#include "targets/postgres/plan.h"
#include "targets/postgres/prepare.h"
#include "targets/postgres/shadow.h"
#include "targets/postgres/standbys.h"
#include "targets/translation.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONNECT_TIMEOUT_MS 10000
#define CLOSE_TIMEOUT_MS 1000

/* Foreign keys cross queues, and the source has already run its cascades and triggers. A plan made
 * while a table was small would go on scanning it as it grows. */
static bool prepare_to_write(struct sql *db, const char *quoted_user, struct error *err)
{
    int64_t is_standby = 0;
    if (!sql_query_int(db, "SELECT pg_is_in_recovery()::int", NULL, &is_standby, err)) {
        return false;
    }
    if (is_standby != 0) {
        return postgres_fail_standby(db, err);
    }
    if (!sql_script(db,
                    PG_BECOME_REPLICA("false") "SET enable_seqscan = off;"
                                               "SET default_transaction_read_only = off",
                    err)) {
        return strcmp(postgres_sqlstate(db), NO_PRIVILEGE_SQLSTATE) == 0 &&
               error_hint(err,
                          "GRANT SET ON PARAMETER session_replication_role TO %s; or, "
                          "before PostgreSQL 15: ALTER ROLE %s SET "
                          "session_replication_role = replica;",
                          quoted_user, quoted_user);
    }
    if (!schema_migrate(db, SCHEMA_TARGET, err)) {
        return strcmp(postgres_sqlstate(db), NO_PRIVILEGE_SQLSTATE) == 0 &&
               error_hint(err,
                          "CREATE SCHEMA lockstep AUTHORIZATION %s; or connect as the "
                          "role that owns that schema",
                          quoted_user);
    }
    return pg_target_prepare_transactions(db, err);
}

static struct target *open_target(const struct url *url, const struct target_options *options,
                                  struct error *err)
{
    char *application = mem_format("lockstep target %s", options->group);
    struct postgres_options how = {
        .application = application,
        .connect_timeout_ms =
            options->connect_timeout_ms > 0 ? options->connect_timeout_ms : CONNECT_TIMEOUT_MS,
        .lock_timeout_ms = options->lock_timeout_ms,
        .answer_timeout_ms = options->answer_timeout_ms,
        .settings = options->read_only ? "SET default_transaction_read_only = on" : NULL,
    };
    struct sql *db = postgres_open(url, &how, err);
    free(application);
    if (db == NULL) {
        return NULL;
    }
    enum schema_state schema;
    struct buf user = {0};
    buf_add_quoted(&user, PQuser(postgres_handle(db)), '"');
    bool ok = options->read_only ? schema_inspect(db, SCHEMA_TARGET, &schema, err)
                                 : prepare_to_write(db, buf_text(&user), err);
    buf_free(&user);
    if (!ok) {
        sql_close(db);
        return NULL;
    }
    struct pg_target *connection = mem_zeroed(1, sizeof *connection);
    connection->base.db = db;
    connection->url = url_copy(url);
    connection->lock_timeout_ms = options->lock_timeout_ms;
    connection->cancel = postgres_cancel_new(db);
    connection->pipeline = pg_pipeline_new(db);
    connection->plans = pg_plans_new();
    return &connection->base;
}

/* A server process counts as a connection until it has ended, and only then closes its socket. */
static void close_and_await(struct sql *db)
{
    struct pollfd socket = {fcntl(PQsocket(postgres_handle(db)), F_DUPFD_CLOEXEC, 0), POLLRDHUP, 0};
    sql_close(db);
    if (socket.fd >= 0) {
        (void)poll(&socket, 1, CLOSE_TIMEOUT_MS);
        close(socket.fd);
    }
}

static void cancel(struct target *target)
{
    postgres_cancel_request(pg_target_of(target)->cancel);
}

static bool flush(struct target *target, struct error *err)
{
    return pg_pipeline_finish(pg_target_of(target)->pipeline, err);
}

static void close_target(struct target *target)
{
    struct pg_target *connection = pg_target_of(target);
    pg_plans_free(connection->plans);
    pg_pipeline_free(connection->pipeline);
    buf_free(&connection->suspended);
    buf_free(&connection->unchecked);
    url_free(&connection->url);
    postgres_cancel_free(connection->cancel);
    close_and_await(target->db);
    free(connection);
}

static void rollback(struct target *target)
{
    struct pg_target *connection = pg_target_of(target);
    pg_pipeline_abandon(connection->pipeline);
    pg_load_abandon(target);
    sql_rollback(target->db);
    pg_plans_clear(connection->plans);
    connection->suspended.size = 0;
    connection->unchecked.size = 0;
    connection->has_replayed = connection->has_made_type = false;
}

/* A group that captures from here keeps objects in the same schema, named like its slot. */
#define CAPTURES "'_[0-9a-f]{12}_[0-9a-f]{8}$'"

/* OFFSET keeps the join a look-up from the watermark on. */
#define PROGRESS_QUERY(time)                                                                       \
    "SELECT watermark, greatest(p.highest_lsn, r.highest_lsn), diverged,"                          \
    " after_lsn, through_lsn, " time " FROM lockstep_progress p LEFT JOIN LATERAL ("               \
    "SELECT * FROM lockstep_ranges WHERE mcgname = $1 AND recvq = $2"                              \
    " AND through_lsn >= p.watermark OFFSET 0) r ON true"                                          \
    " WHERE p.mcgname = $1 AND p.recvq = $2 ORDER BY after_lsn"

static const struct stored_dialect stored = {
    .progress_query = PROGRESS_QUERY("greatest(p.source_time_us, r.source_time_us)"),
    .older_progress_query = PROGRESS_QUERY("0"),
    .exclude = pg_target_exclude,
    .lock_tables = "LOCK lockstep_progress, lockstep_copies",
    /* A schema that our role could not make again was made for it, and stays. */
    .drops_query =
        "WITH objects(kind, name, sql) AS (SELECT 'FUNCTION', proname, oid::regprocedure::text"
        "  FROM pg_proc WHERE pronamespace = 'lockstep'::regnamespace"
        " UNION ALL SELECT 'TABLE', relname, oid::regclass::text FROM pg_class"
        "  WHERE relnamespace = 'lockstep'::regnamespace AND relkind = 'r'"
        "  AND starts_with(relname, 'lockstep_'))"
        " SELECT concat('DROP VIEW lockstep.lockstep_position;',"
        " string_agg(format('DROP %s %s;', kind, sql), '' ORDER BY kind)"
        "  FILTER (WHERE name !~ " CAPTURES "),"
        " CASE WHEN has_database_privilege(current_database(), 'CREATE')"
        "  AND bool_and(name !~ " CAPTURES ") THEN 'DROP SCHEMA lockstep' END) FROM objects",
};

static const struct load_ops load = {
    .create_tables = pg_create_tables,
    .translator = &postgres_translator,
    .has_rows = pg_has_rows,
    .begin = pg_load_begin,
    .commit = pg_load_commit,
    .copy_large_objects = pg_copy_large_objects,
    .shadow = &postgres_shadow_ops,
};

static const struct read_ops reading = {
    .view_begin = pg_view_begin,
    .view_share = pg_view_share,
    .scan = &postgres_scan_ops,
    .describer = &postgres_describer,
};

static const struct promote_ops promote = {
    .check = pg_target_check_promotion,
    .run = pg_target_promote,
    .carry_sequence = pg_target_carry_sequence,
    .restore_objects = pg_prepare_undo,
};

const struct target_ops postgres_target_ops = {
    .scheme = &url_postgres,
    .traits = {.name = "PostgreSQL",
               .parallel = true,
               .commits_after_disconnect = true,
               .has_sequences = true,
               .has_large_objects = true},
    .open = open_target,
    .close = close_target,
    .cancel = cancel,
    .check = pg_target_check,
    .begin = pg_target_begin,
    .apply_all = pg_target_apply_all,
    .apply = pg_target_apply,
    .force = pg_target_force,
    .empty_partition = pg_target_empty_partition,
    .replay = pg_target_replay,
    .commit = pg_target_commit,
    .rollback = rollback,
    .flush = flush,
    .ordering = pg_ordering,
    .progress = &stored_progress_ops,
    .ignored_columns = &postgres_ignored_column_ops,
    .maker = &postgres_table_maker,
    .stored = &stored,
    .read_standbys = pg_target_read_standbys,
    .load = &load,
    .read = &reading,
    .promote = &promote,
};
