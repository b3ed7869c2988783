/* Opens the target and runs its transactions.
 *
 * A write transaction has the file to itself. So the epoch and the schema that `begin` sees still
 * hold at the commit, and a claim waits for any transaction in flight. */
#include "targets/sqlite/connection.h"

#include "base/mem.h"
#include "base/path.h"
#include "schema/migrate.h"
#include "targets/ignored_columns.h"
#include "targets/missing_tables.h"
#include "targets/translation.h"

#include <stdlib.h>

/* Foreign keys cross queues, and the source has already run its cascades and triggers. The file is
 * not mapped: SQLite does not write through a map, and drops it when another process commits. */
static bool prepare_to_write(struct sql *db, struct error *err)
{
    if (sqlite3_db_config(sqlite_handle(db), SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, (int *)NULL) !=
        SQLITE_OK) {
        return sqlite_fail(db, err);
    }
    sqlite_checkpoint_after_commits(db, false);
    return schema_migrate(db, SCHEMA_TARGET, err) && sqlite_use_wal(db, err) &&
           sql_script(db, "PRAGMA foreign_keys = OFF; PRAGMA cache_size = -16384", err);
}

static struct target *open_target(const struct url *url, const struct target_options *options,
                                  struct error *err)
{
    if (url_is_missing_file(url)) {
        error_record(err, ERROR_FAILED, "target %s does not exist", url->display);
        error_record_hint(err,
                          "create the database with its tables, or correct the group's target");
        return NULL;
    }
    struct sql *db =
        sqlite_open(url->location, options->read_only ? SQLITE_MODE_READ : SQLITE_MODE_WRITE,
                    options->lock_timeout_ms, err);
    if (db == NULL) {
        return NULL;
    }
    enum schema_state schema;
    if (options->read_only ? !schema_inspect(db, SCHEMA_TARGET, &schema, err)
                           : !prepare_to_write(db, err)) {
        sql_close(db);
        return NULL;
    }
    struct sqlite_target *connection = mem_zeroed(1, sizeof *connection);
    connection->base.db = db;
    return &connection->base;
}

static void close_target(struct target *target)
{
    struct sqlite_target *connection = sqlite_target_of(target);
    plan_cache_clear(&connection->plans);
    buf_free(&connection->scratch);
    arena_free(&connection->copied_arena);
    sql_close(target->db);
    free(connection);
}

static bool begin(struct target *target, struct error *err)
{
    struct sqlite_target *connection = sqlite_target_of(target);
    int64_t schema_version;
    if (!sql_begin(target->db, SQL_WRITE, err) || !target_check_epochs(target, err) ||
        !sql_query_int(target->db, "PRAGMA schema_version", NULL, &schema_version, err)) {
        return false;
    }
    if (schema_version != connection->schema_version) {
        plan_cache_clear(&connection->plans);
        connection->schema_version = schema_version;
        return sqlite_target_copy_log_triggers(target, err);
    }
    return true;
}

static void rollback(struct target *target)
{
    sql_rollback(target->db);
    sqlite_target_of(target)->schema_version = 0;
    plan_cache_clear(&sqlite_target_of(target)->plans);
}

/* Only this commit checkpoints. Its epoch shows that no failover has given the application the
 * file, which other writes of ours cannot know. */
static bool commit(struct target *target, const struct round_step *steps, struct error *err)
{
    sqlite_checkpoint_after_commits(target->db, true);
    bool ok = sql_finish(target->db, target_store_steps(target, steps, err), err);
    if (!ok) {
        rollback(target);
    }
    sqlite_checkpoint_after_commits(target->db, false);
    /* The cache is for the pages of one round. Kept, it would fill with every page ever written. */
    sqlite3_db_release_memory(sqlite_handle(target->db));
    return ok;
}

static bool check_promotion(struct target *target, const struct routes *routes,
                            const struct facts *samples, struct error *err)
{
    (void)routes, (void)samples;
    return path_check_writable(sql_name(target->db), err);
}

static const struct stored_dialect stored = {
    .progress_query = SQLITE_PROGRESS_QUERY("source_time_us"),
    .older_progress_query = SQLITE_PROGRESS_QUERY("0"),
    .drops_query = "VALUES ('DROP VIEW lockstep_position; DROP TABLE lockstep_facts;"
                   "DROP TABLE lockstep_groups; DROP TABLE lockstep_progress;"
                   " DROP TABLE lockstep_ranges;"
                   "DROP TABLE lockstep_copies; DROP TABLE lockstep_format;')",
};

static const struct load_ops load = {
    .create = sqlite_target_create,
    .create_tables = sqlite_target_create_tables,
    .translator = &sqlite_translator,
    .has_rows = sqlite_target_has_rows,
    .begin = sqlite_target_load_begin,
    .commit = sqlite_target_load_commit,
};

static const struct read_ops reading = {
    .view_is_copied = true,
    .view_begin = sqlite_target_view_begin,
    .view_share = sqlite_target_view_share,
    .scan = &sqlite_scan_ops,
    .describer = &sqlite_describer,
};

static const struct promote_ops promote = {
    .check = check_promotion,
    .run = sqlite_target_promote,
    .carry_sequence = sqlite_target_carry_sequence,
};

const struct target_ops sqlite_target_ops = {
    .scheme = &url_sqlite,
    .traits = {.name = "SQLite", .folds_case = true},
    .open = open_target,
    .close = close_target,
    .check_location = sqlite_target_check_location,
    .check = sqlite_target_check,
    .begin = begin,
    .apply_all = sqlite_target_apply_all,
    .apply = sqlite_target_apply,
    .force = sqlite_target_force,
    .empty_partition = sqlite_target_empty_partition,
    .replay = sqlite_target_replay,
    .commit = commit,
    .rollback = rollback,
    .progress = &stored_progress_ops,
    .ignored_columns = &sqlite_ignored_column_ops,
    .maker = &sqlite_table_maker,
    .stored = &stored,
    .load = &load,
    .read = &reading,
    .promote = &promote,
};
