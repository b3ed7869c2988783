/* Begins and commits a queue's transactions, and fences them.
 *
 * Each transaction takes the queue's advisory lock shared, then checks the epoch, and keeps the
 * lock to its end. A claim raises the epoch under the exclusive lock. So a transaction of the old
 * epoch has either ended before the claim reads progress, or will find the new epoch and fail. That
 * holds too for the backend of a killed applier, still working through what it was sent.
 *
 * The functions that are called here are in schema/postgres/target. */
#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "targets/postgres/deferred.h"
#include "targets/postgres/prepare.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#define FENCED_SQLSTATE "LS001"

/* How long a claim lets transactions end by themselves, and how long ended ones get to go. */
#define GRACE_MS 200
#define MIN_TIMEOUT_MS 1000
#define RETRY_MS 5

/* A commit only appends its ranges, unless it is this long since one merged them. A merge leaves a
 * dead version of the queue's row, which every later transaction reads past for as long as any
 * query at the target, such as a backup, is older. */
#define MERGE_INTERVAL_US US_PER_SECOND

static void sort_refusal(void *context, const PGresult *result, struct error *err)
{
    if (text_equal(PQresultErrorField(result, PG_DIAG_SQLSTATE), FENCED_SQLSTATE)) {
        target_fail_fenced(context, err);
    }
}

bool pg_target_prepare_transactions(struct sql *db, struct error *err)
{
    return sql_script(
        db,
        "PREPARE lockstep_enter AS SELECT lockstep.enter_epoch($1, $2, $3);"
        /* The subqueries hide the arrays' length, so that one plan is kept. */
        "PREPARE lockstep_append (text, text, bigint[], bigint[], bigint, text) AS"
        " INSERT INTO lockstep.lockstep_ranges"
        " SELECT $1, $2, unnest((SELECT $3)), unnest((SELECT $4)), $5;"
        "PREPARE lockstep_step AS SELECT lockstep.record_step($1, $2, $3, $4, $5, $6)",
        err);
}

bool pg_target_begin(struct target *target, int64_t epoch, struct error *err)
{
    struct pg_pipeline *pipeline = pg_target_of(target)->pipeline;
    char number[24];
    (void)snprintf(number, sizeof number, "%" PRId64, epoch);
    const char *const values[] = {target->group, target->queue, number};
    return pg_pipeline_query(pipeline, "BEGIN", (struct pg_params){0}, (struct pg_judge){0}, err) &&
           pg_pipeline_execute(pipeline, "lockstep_enter",
                               (struct pg_params){.count = COUNT_OF(values), .values = values},
                               (struct pg_judge){.failure = sort_refusal, .context = target}, err);
}

static const char *step_statement(struct pg_target *connection, const struct progress *step)
{
    int64_t now_us = clock_monotonic_us();
    if (step->diverged == NULL && step->watermark == LSN_NONE && step->range_count > 0 &&
        now_us - connection->merged_us < MERGE_INTERVAL_US) {
        return "lockstep_append";
    }
    connection->merged_us = now_us;
    return "lockstep_step";
}

/* The watermark goes as a range from 0, which is also the empty one that stands for no progress. */
static bool send_step(struct target *target, const struct progress *step, struct error *err)
{
    struct buf afters = {0};
    struct buf throughs = {0};
    if (step->watermark > LSN_NONE || step->range_count == 0) {
        buf_add_text(&afters, ",0");
        buf_add_format(&throughs, ",%" PRI_LSN, step->watermark);
    }
    for (size_t i = 0; i < step->range_count; i++) {
        buf_add_format(&afters, ",%" PRI_LSN, step->ranges[i].after);
        buf_add_format(&throughs, ",%" PRI_LSN, step->ranges[i].through);
    }
    buf_add_char(&afters, '}');
    buf_add_char(&throughs, '}');
    afters.data[0] = throughs.data[0] = '{';
    char highest[24];
    (void)snprintf(highest, sizeof highest, "%" PRI_LSN, step->highest_lsn);
    const char *const values[] = {target->group,       target->queue, buf_text(&afters),
                                  buf_text(&throughs), highest,       step->diverged};
    bool ok = pg_pipeline_execute(
        pg_target_of(target)->pipeline, step_statement(pg_target_of(target), step),
        (struct pg_params){.count = COUNT_OF(values), .values = values, .bytes = 2 * afters.size},
        (struct pg_judge){0}, err);
    buf_free(&afters);
    buf_free(&throughs);
    return ok;
}

/* The server answers the COMMIT of a failed transaction with ROLLBACK, and calls that success. */
static bool judge_commit(void *context, PGresult *result, struct error *err)
{
    const struct target *target = context;
    return strcmp(PQcmdStatus(result), "COMMIT") == 0 ||
           error_set(err, ERROR_FAILED, "%s: the transaction had failed, and was rolled back",
                     sql_name(target->db));
}

/* After a statement fails, the server passes over the rest of a pipeline, COMMIT and all. Only what
 * we judge ourselves has to be waited for. */
static bool await_verdicts(struct pg_pipeline *pipeline, struct error *err)
{
    return !pg_pipeline_is_judging(pipeline) || pg_pipeline_finish(pipeline, err);
}

bool pg_target_commit(struct target *target, const struct progress *step, struct error *err)
{
    struct pg_target *connection = pg_target_of(target);
    struct pg_pipeline *pipeline = connection->pipeline;
    bool was_altered = connection->suspended.size > 0;
    bool ok =
        pg_plans_confirm(connection, err) && await_verdicts(pipeline, err) &&
        pg_deferred_check(connection, err) && await_verdicts(pipeline, err) &&
        pg_prepare_finish(connection, err) && send_step(target, step, err) &&
        pg_pipeline_query(pipeline, "COMMIT", (struct pg_params){0},
                          (struct pg_judge){.result = judge_commit, .context = target}, err) &&
        pg_pipeline_finish(pipeline, err);
    if (ok) {
        pg_plans_end_transaction(connection->plans);
    }
    if (ok && was_altered) {
        pg_plans_clear(connection->plans);
    }
    return ok;
}

static bool end_holders(struct target *target, const char *queue, struct error *err)
{
    if (sql_exec(target->db,
                 "SELECT pg_terminate_backend(pid) FROM pg_locks"
                 " WHERE locktype = 'advisory' AND objsubid = 1 AND pid <> pg_backend_pid()"
                 " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
                 " AND (classid::bigint << 32 | objid::bigint) = lockstep.queue_lock($1, $2)",
                 SQL_ARGS(sql_text(target->group), sql_text(queue)), err)) {
        return true;
    }
    if (strcmp(postgres_sqlstate(target->db), NO_PRIVILEGE_SQLSTATE) == 0) {
        err->kind = ERROR_HELD;
        error_record_hint(err, "connect as the role that the applier uses, or as one that has been "
                               "granted pg_signal_backend");
    }
    return error_wrap(err, "cannot end the open transactions of queue %s", queue);
}

/* A frozen applier never lets go, so this does not queue for the lock: it ends those who have it.
 */
bool pg_target_exclude(struct target *target, const char *queue, struct error *err)
{
    int retry_for_ms = pg_target_of(target)->lock_timeout_ms;
    retry_for_ms = retry_for_ms > MIN_TIMEOUT_MS ? retry_for_ms : MIN_TIMEOUT_MS;
    int64_t grace_end_us = clock_monotonic_us() + GRACE_MS * US_PER_MS;
    for (;;) {
        int64_t locked = 0;
        if (!sql_query_int(target->db,
                           "SELECT pg_try_advisory_xact_lock(lockstep.queue_lock($1, $2))",
                           SQL_ARGS(sql_text(target->group), sql_text(queue)), &locked, err)) {
            return false;
        }
        if (locked != 0) {
            return true;
        }
        int64_t overdue_us = clock_monotonic_us() - grace_end_us;
        if (overdue_us > retry_for_ms * US_PER_MS) {
            error_record(err, ERROR_HELD, "%s: a transaction of queue %s does not end",
                         sql_name(target->db), queue);
            return error_hint(err, "look for its server process in pg_stat_activity");
        }
        if (overdue_us >= 0 && !end_holders(target, queue, err)) {
            return false;
        }
        (void)poll(NULL, 0, RETRY_MS);
    }
}
