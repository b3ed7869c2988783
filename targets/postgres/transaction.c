/* Begins and commits rounds, and fences them.
 *
 * A round takes each queue's advisory lock shared, then checks the epoch, and keeps the
 * lock to its end. A claim raises the epoch under the exclusive lock. So a transaction of the old
 * epoch has either ended before the claim reads progress, or will find the new epoch and fail. That
 * holds too for the backend of a killed applier, still working through what it was sent.
 *
 * The functions that are called here are in schema/postgres/target. */
#include "base/clock.h"
#include "base/mem.h"
#include "targets/postgres/deferred.h"
#include "targets/postgres/prepare.h"
#include "targets/postgres/round.h"

#include <poll.h>
#include <string.h>

/* How long a claim lets transactions end by themselves, and how long ended ones get to go. */
#define GRACE_MS 200
#define MIN_TIMEOUT_MS 1000
#define RETRY_MS 5

bool pg_target_begin(struct target *target, struct error *err)
{
    return pg_pipeline_query(pg_target_of(target)->pipeline, "BEGIN", (struct pg_params){0},
                             (struct pg_judge){0}, err) &&
           pg_round_send_epochs(target, err);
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

bool pg_target_commit(struct target *target, const struct round_step *steps, struct error *err)
{
    struct pg_target *connection = pg_target_of(target);
    struct pg_pipeline *pipeline = connection->pipeline;
    bool was_altered = connection->suspended.size > 0 || connection->has_replayed;
    bool ok =
        pg_plans_confirm(connection, err) && await_verdicts(pipeline, err) &&
        pg_deferred_check(connection, err) && await_verdicts(pipeline, err) &&
        pg_prepare_finish(connection, err) && pg_round_send_steps(target, steps, err) &&
        pg_pipeline_query(pipeline, "COMMIT", (struct pg_params){0},
                          (struct pg_judge){.result = judge_commit, .context = target}, err) &&
        pg_pipeline_finish(pipeline, err);
    if (ok) {
        pg_plans_end_transaction(connection->plans);
    }
    if (ok && was_altered) {
        pg_plans_clear(connection->plans);
        connection->has_replayed = connection->has_made_type = false;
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
