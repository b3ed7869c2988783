/* Progress as it is kept in the target's lockstep_ tables, in SQL that every dialect accepts. */
#include "targets/stored.h"

#include "base/clock.h"
#include "base/mem.h"
#include "db/sql_batch.h"
#include "schema/migrate.h"
#include "targets/record.h"

#define OF_QUEUE " WHERE mcgname = $1 AND recvq = $2"

static void take_progress(struct sql_rows *rows, struct progress *progress)
{
    *progress = (struct progress){0};
    for (bool first = true; sql_rows_next(rows); first = false) {
        if (first) {
            progress->watermark = sql_rows_int(rows, 0);
            progress->diverged = mem_strdup(sql_rows_text(rows, 2));
        }
        progress->highest_lsn = lsn_max(progress->highest_lsn, sql_rows_int(rows, 1));
        progress_merge(progress, &(struct progress){.source_time_us = sql_rows_int(rows, 5)});
        progress_add(progress, (struct lsn_range){sql_rows_int(rows, 3), sql_rows_int(rows, 4)});
    }
}

/* Leaves `progress` empty if it fails. */
static bool load(struct target *target, const char *queue, struct progress *progress,
                 struct error *err)
{
    struct sql_rows *rows = sql_query(target->db, target->ops->stored->progress_query,
                                      SQL_ARGS(sql_text(target->group), sql_text(queue)), err);
    take_progress(rows, progress);
    return sql_rows_end(rows);
}

static bool save(struct target *target, const char *queue, const struct progress *progress,
                 bool had_ranges, struct error *err)
{
    struct sql_arg group = sql_text(target->group);
    struct sql_arg name = sql_text(queue);
    bool ok =
        sql_exec(target->db,
                 "UPDATE lockstep_progress SET watermark = $3, highest_lsn = $4, diverged = $5,"
                 " source_time_us = $6" OF_QUEUE,
                 SQL_ARGS(group, name, sql_int(progress->watermark), sql_int(progress->highest_lsn),
                          sql_text(progress->diverged), sql_int(progress->source_time_us)),
                 err);
    if (ok && had_ranges) {
        ok = sql_exec(target->db, "DELETE FROM lockstep_ranges" OF_QUEUE, SQL_ARGS(group, name),
                      err);
    }
    for (size_t i = 0; ok && i < progress->range_count; i++) {
        const struct lsn_range *range = &progress->ranges[i];
        ok = sql_exec(target->db,
                      "INSERT INTO lockstep_ranges (mcgname, recvq, after_lsn, through_lsn)"
                      " VALUES ($1, $2, $3, $4)",
                      SQL_ARGS(group, name, sql_int(range->after), sql_int(range->through)), err);
    }
    return ok;
}

static bool read_epoch(struct target *target, const char *queue, int64_t *epoch, struct error *err)
{
    return sql_query_int(target->db, "SELECT epoch FROM lockstep_progress" OF_QUEUE,
                         SQL_ARGS(sql_text(target->group), sql_text(queue)), epoch, err);
}

bool target_check_epochs(struct target *target, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < target->queue_count; i++) {
        const struct round_queue *queue = &target->queues[i];
        int64_t current = 0;
        ok = read_epoch(target, queue->name, &current, err) &&
             ((current != 0 && current == queue->epoch) || target_fail_fenced(queue->name, err));
    }
    return ok;
}

static bool store_step(struct target *target, const char *queue, const struct round_step *step,
                       struct error *err)
{
    struct progress progress;
    if (!load(target, queue, &progress, err)) {
        return false;
    }
    bool had_ranges = progress.range_count > 0;
    bool ok = progress_contains(&progress, step->follows) || target_fail_out_of_order(queue, err);
    progress_merge(&progress, &step->progress);
    ok = ok && save(target, queue, &progress, had_ranges, err);
    progress_free(&progress);
    if (ok && step->progress.diverged != NULL) {
        ok = sql_exec(target->db,
                      "UPDATE lockstep_progress SET divergences = divergences + 1" OF_QUEUE,
                      SQL_ARGS(sql_text(target->group), sql_text(queue)), err);
    }
    return ok;
}

bool target_store_steps(struct target *target, const struct round_step *steps, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < target->queue_count; i++) {
        ok = store_step(target, target->queues[i].name, &steps[i], err);
    }
    return ok;
}

static bool inspect(struct target *target, enum schema_state *schema, struct error *err)
{
    *schema = target->db != NULL ? SCHEMA_CURRENT : SCHEMA_ABSENT;
    return !target->read_only || target->db == NULL ||
           schema_inspect(target->db, SCHEMA_TARGET, schema, err);
}

bool stored_tables_exist(struct target *target, bool *exist, struct error *err)
{
    enum schema_state schema;
    bool ok = inspect(target, &schema, err);
    *exist = schema != SCHEMA_ABSENT;
    return ok;
}

bool stored_tables_are_current(struct target *target, bool *are_current, struct error *err)
{
    enum schema_state schema;
    bool ok = inspect(target, &schema, err);
    *are_current = schema == SCHEMA_CURRENT;
    return ok;
}

static bool read_progress(struct target *target, const char *const *queues, size_t count,
                          struct progress *progress, struct error *err)
{
    enum schema_state schema;
    bool ok = inspect(target, &schema, err);
    if (!ok || schema == SCHEMA_ABSENT) {
        return ok;
    }
    const struct stored_dialect *dialect = target->ops->stored;
    struct sql_batch batch = {0};
    for (size_t i = 0; i < count; i++) {
        sql_batch_add(&batch,
                      schema == SCHEMA_OLDER ? dialect->older_progress_query
                                             : dialect->progress_query,
                      SQL_ARGS(sql_text(target->group), sql_text(queues[i])));
    }
    ok = sql_batch_run(target->db, &batch, err);
    for (size_t i = 0; ok && i < count; i++) {
        take_progress(batch.requests[i].rows, &progress[i]);
    }
    sql_batch_free(&batch);
    return ok;
}

static bool begin_write(struct target *target, struct error *err)
{
    if (target->read_only) {
        return error_set(err, ERROR_FAILED, "the target connection is read-only");
    }
    return sql_begin(target->db, SQL_WRITE, err);
}

static bool exclude(struct target *target, const char *queue, struct error *err)
{
    return target->ops->stored->exclude == NULL || target->ops->stored->exclude(target, queue, err);
}

bool stored_begin_alone(struct target *target, const char *queue, struct error *err)
{
    return begin_write(target, err) &&
           (exclude(target, queue, err) || sql_finish(target->db, false, err));
}

static bool end_copies(struct target *target, struct error *err)
{
    return stored_begin_alone(target, TARGET_COPIES, err) && sql_commit(target->db, err);
}

/* A target restored from a backup must not give out again an epoch that a frozen process still has.
 * The time of day serves only as a number that does not come twice. */
static bool raise_epochs(struct target *target, struct round_queue *queues, size_t count,
                         struct progress *progress, struct error *err)
{
    struct sql_batch batch = {0};
    struct sql_arg group = sql_text(target->group);
    for (size_t i = 0; i < count; i++) {
        struct sql_arg queue = sql_text(queues[i].name);
        sql_batch_add(
            &batch,
            "INSERT INTO lockstep_progress (mcgname, recvq, epoch) VALUES ($1, $2, $3)"
            " ON CONFLICT (mcgname, recvq) DO UPDATE SET epoch = CASE"
            " WHEN lockstep_progress.epoch < $3 THEN $3 ELSE lockstep_progress.epoch + 1 END"
            " RETURNING epoch",
            SQL_ARGS(group, queue, sql_int(clock_wall_us())));
        sql_batch_add(&batch, target->ops->stored->progress_query, SQL_ARGS(group, queue));
    }
    bool ok = sql_batch_run(target->db, &batch, err);
    for (size_t i = 0; ok && i < count; i++) {
        struct sql_rows *raised = batch.requests[2 * i].rows;
        queues[i].epoch = sql_rows_next(raised) ? sql_rows_int(raised, 0) : 0;
        take_progress(batch.requests[2 * i + 1].rows, &progress[i]);
    }
    sql_batch_free(&batch);
    return ok;
}

static bool claim(struct target *target, struct round_queue *queues, size_t count,
                  struct progress *progress, struct error *err)
{
    if (!begin_write(target, err)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = exclude(target, queues[i].name, err);
    }
    ok = ok && target_check_following(target, err) &&
         raise_epochs(target, queues, count, progress, err);
    return sql_finish(target->db, ok, err);
}

/* Above the highest transaction there were only heartbeats, so nothing applied is forgotten. */
static void cut_back(struct progress *progress, lsn_t lsn)
{
    lsn_t end = lsn_max(lsn, progress->highest_lsn);
    if (end < progress_top(progress)) {
        progress->source_time_us = 0;
    }
    progress->watermark = lsn_min(progress->watermark, end);
    while (progress->range_count > 0) {
        struct lsn_range *last = &progress->ranges[progress->range_count - 1];
        if (last->after < end) {
            last->through = lsn_min(last->through, end);
            break;
        }
        progress->range_count--;
    }
}

bool stored_rewind(struct target *target, const char *queue, lsn_t lsn, struct error *err)
{
    if (!stored_begin_alone(target, queue, err)) {
        return false;
    }
    struct progress progress;
    bool ok = load(target, queue, &progress, err);
    if (ok) {
        cut_back(&progress, lsn);
        ok = save(target, queue, &progress, true, err);
    }
    progress_free(&progress);
    return sql_finish(target->db, ok, err);
}

bool stored_count_divergences(struct target *target, const char *queue, int64_t *count,
                              struct error *err)
{
    return sql_query_int(target->db, "SELECT divergences FROM lockstep_progress" OF_QUEUE,
                         SQL_ARGS(sql_text(target->group), sql_text(queue)), count, err);
}

bool stored_clear_diverged(struct target *target, const char *queue, int64_t count,
                           struct error *err)
{
    if (!begin_write(target, err)) {
        return false;
    }
    bool ok = sql_exec(target->db,
                       "UPDATE lockstep_progress SET diverged = NULL WHERE mcgname = $1"
                       " AND (CAST($2 AS TEXT) IS NULL OR (recvq = $2 AND divergences = $3))",
                       SQL_ARGS(sql_text(target->group), sql_text(queue), sql_int(count)), err);
    return sql_finish(target->db, ok, err);
}

static bool forget(struct target *target, const char *queue, struct error *err)
{
    static const char *const deletes[] = {
        "DELETE FROM lockstep_progress WHERE mcgname = $1 AND recvq = coalesce($2, recvq)",
        "DELETE FROM lockstep_ranges WHERE mcgname = $1 AND recvq = coalesce($2, recvq)",
        "DELETE FROM lockstep_copies WHERE mcgname = $1 AND CAST($2 AS TEXT) IS NULL",
        "DELETE FROM lockstep_facts WHERE mcgname = $1 AND CAST($2 AS TEXT) IS NULL",
        "DELETE FROM lockstep_groups WHERE mcgname = $1 AND CAST($2 AS TEXT) IS NULL",
    };
    if (!begin_write(target, err)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(deletes); i++) {
        ok = sql_exec(target->db, deletes[i], SQL_ARGS(sql_text(target->group), sql_text(queue)),
                      err);
    }
    return sql_finish(target->db, ok, err);
}

struct sql_rows *stored_list_queues(struct target *target, struct error *err)
{
    return sql_query(target->db, "SELECT recvq FROM lockstep_progress WHERE mcgname = $1",
                     SQL_ARGS(sql_text(target->group)), err);
}

static bool drop_if_unused(struct sql *db, const struct stored_dialect *dialect, struct error *err)
{
    int64_t uses = 0;
    if ((dialect->lock_tables != NULL && !sql_script(db, dialect->lock_tables, err)) ||
        !sql_query_int(db,
                       "SELECT (SELECT count(*) FROM lockstep_progress)"
                       " + (SELECT count(*) FROM lockstep_copies)"
                       " + (SELECT count(*) FROM lockstep_format WHERE store <> 'target')",
                       NULL, &uses, err)) {
        return false;
    }
    return uses > 0 || sql_run_rows(db, sql_query(db, dialect->drops_query, NULL, err), err);
}

static bool uninstall(struct target *target, struct error *err)
{
    return sql_begin(target->db, SQL_WRITE, err) &&
           sql_finish(target->db, drop_if_unused(target->db, target->ops->stored, err), err);
}

const struct progress_ops stored_progress_ops = {
    .read = read_progress,
    .list_queues = stored_list_queues,
    .claim = claim,
    .rewind = stored_rewind,
    .count_divergences = stored_count_divergences,
    .clear_diverged = stored_clear_diverged,
    .forget = forget,
    .uninstall = uninstall,
    .read_copies = stored_read_copies,
    .record_copy = stored_record_copy,
    .awaits_copy = stored_awaits_copy,
    .end_copies = end_copies,
    .follow_effect = stored_follow_effect,
};
