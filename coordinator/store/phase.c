#include "coordinator/store/phase.h"

#include "base/lsn_text.h"
#include "base/mem.h"
#include "coordinator/store/events.h"
#include "coordinator/store/exceptions.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/load_request.h"
#include "coordinator/store/source_state.h"

#include <stdlib.h>

/* Ends a write that running processes must take up. */
static bool announce(struct control *control, const char *group, bool ok, struct error *err)
{
    return generation_announce(control, group, ok, NULL, err) || error_wrap(err, "group %s", group);
}

static bool record(struct control *control, const char *group, const char *kind, const char *detail,
                   struct error *err)
{
    return event_add(control, &(struct event){.name = group, .kind = kind}, err, "%s", detail);
}

bool phase_close(struct control *control, const char *group, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    bool ok =
        sql_exec(db, "UPDATE mcgparms SET phase = 'closing' WHERE mcgname = $1 AND phase = 'open'",
                 SQL_ARGS(sql_text(group)), err) &&
        (sql_changed(db) == 0 || record(control, group, "failover", "closed for a failover", err));
    return announce(control, group, ok, err);
}

static bool write_point(struct control *control, const struct group_state *group,
                        const struct phase_point *point, const char *phase, struct error *err)
{
    if (!control_begin(control, group->name, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    bool forced = point->forced_reason != NULL;
    bool ok = sql_exec(db,
                       "UPDATE mcgparms SET phase = 'failed_over', failover_lsn = $2,"
                       " failover_time = $3, failover_consistent = $4, failover_forced = $5,"
                       " failover_reason = $6 WHERE mcgname = $1 AND phase = $7",
                       SQL_ARGS(sql_text(group->name), sql_int(point->lsn),
                                sql_time(point->time_us), sql_int(!forced), sql_int(forced),
                                sql_text(point->forced_reason), sql_text(phase)),
                       err);
    if (ok && sql_changed(db) != 1) {
        ok = error_set(err, ERROR_FAILED, "it was dropped or reopened during the failover");
    }
    for (size_t i = 0; ok && i < group->queue_count; i++) {
        ok = sql_exec(db, "UPDATE recvqueues SET stranded = $2 WHERE recvq = $1",
                      SQL_ARGS(sql_text(group->queues[i].name), sql_int(point->stranded[i])), err);
    }
    ok = ok && event_add(control, &(struct event){.name = group->name, .kind = "failover"}, err,
                         "the failover LSN is %s%s%s", lsn_text(point->lsn).text,
                         forced ? ", forced even though " : "", forced ? point->forced_reason : "");
    return announce(control, group->name, ok, err);
}

bool phase_store_point(struct control *control, const struct group_state *group,
                       const struct phase_point *point, struct error *err)
{
    return write_point(control, group, point, "closing", err);
}

bool phase_lower_point(struct control *control, const struct group_state *group,
                       const struct phase_point *point, struct error *err)
{
    return write_point(control, group, point, "failed_over", err);
}

bool phase_load_point(struct control *control, const struct group_state *group,
                      struct phase_point *point, struct error *err)
{
    *point = (struct phase_point){
        .lsn = group->failover_lsn,
        .stranded = mem_zeroed(group->queue_count, sizeof *point->stranded),
    };
    struct sql_rows *rows =
        sql_query(control_sql(control),
                  "SELECT q.recvq, q.stranded, g.failover_time, g.failover_forced,"
                  " g.failover_reason, g.failover_finished FROM mcgparms g"
                  " LEFT JOIN recvqueues q ON q.mcgname = g.mcgname WHERE g.mcgname = $1",
                  SQL_ARGS(sql_text(group->name)), err);
    if (rows == NULL) {
        return error_wrap(err, "group %s", group->name);
    }
    while (sql_rows_next(rows)) {
        const char *name = sql_rows_text(rows, 0);
        const struct queue_state *queue = name != NULL ? group_state_queue(group, name) : NULL;
        if (queue != NULL) {
            point->stranded[queue - group->queues] = sql_rows_int(rows, 1);
        }
        point->time_us = sql_rows_time(rows, 2);
        point->finished = sql_rows_int(rows, 5) != 0;
        if (point->forced_reason == NULL && sql_rows_int(rows, 3) != 0) {
            point->forced_reason = mem_strdup(sql_rows_text(rows, 4));
        }
    }
    sql_rows_free(rows);
    return true;
}

void phase_point_free(struct phase_point *point)
{
    free(point->forced_reason);
    free(point->stranded);
    *point = (struct phase_point){0};
}

bool phase_store_objection(struct control *control, const char *group, const char *reason,
                           struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = sql_exec(control_sql(control),
                       "UPDATE mcgparms SET failover_consistent = 0, failover_forced = 1,"
                       " failover_reason = $2 WHERE mcgname = $1",
                       SQL_ARGS(sql_text(group), sql_text(reason)), err) &&
              event_add(control, &(struct event){.name = group, .kind = "failover"}, err,
                        "not consistent: %s", reason);
    return announce(control, group, ok, err);
}

bool phase_store_verdict(struct control *control, const char *group, const struct verdict *verdict,
                         struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    const struct event event = {.name = group, .kind = "failover", .recurs = true};
    const char *reason = verdict->consistent ? NULL : verdict->reason;
    bool ok =
        sql_exec(control_sql(control),
                 "UPDATE mcgparms SET failover_consistent = $2, failover_reason = $3"
                 " WHERE mcgname = $1 AND failover_forced = 0",
                 SQL_ARGS(sql_text(group), sql_int(verdict->consistent), sql_text(reason)), err) &&
        event_add(control, &event, err, "drained to LSN %s%s%s", lsn_text(verdict->lsn).text,
                  reason ? ", not consistent: " : "", reason ? reason : "");
    return announce(control, group, ok, err);
}

bool phase_finish(struct control *control, const char *group, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    bool ok = sql_exec(db,
                       "UPDATE mcgparms SET failover_finished = 1"
                       " WHERE mcgname = $1 AND failover_finished IS NULL",
                       SQL_ARGS(sql_text(group)), err) &&
              (sql_changed(db) == 0 ||
               record(control, group, "failover", "finished: the target is ready for writes", err));
    /* The drain has applied what they stopped at. */
    ok = ok && sql_exec(db,
                        "UPDATE mcgsync SET stopped = 0, stopped_lsn = NULL, last_error = NULL,"
                        " last_hint = NULL WHERE mcgname = $1 AND stopped_lsn > 0"
                        " AND stopped_lsn <= applied_lsn",
                        SQL_ARGS(sql_text(group)), err);
    return announce(control, group, ok, err);
}

bool phase_set_position(struct control *control, const char *group, const char *queue,
                        const struct phase_position *position, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    bool ok = sql_exec(
        db,
        "UPDATE mcgsync SET epoch = epoch + 1, max_cmt_lsn = $2, applied_lsn = $3,"
        " dispatched_lsn = $3,"
        " max_cmt_time = CASE WHEN max_cmt_lsn = $2 THEN max_cmt_time END"
        " WHERE recvq = $1",
        SQL_ARGS(sql_text(queue), sql_int(position->complete_lsn), sql_int(position->applied_lsn)),
        err);
    if (ok && position->purged) {
        ok =
            sql_exec(db,
                     "UPDATE mcgsync SET pending_time = NULL, stopped = 0, stopped_lsn = NULL,"
                     " last_error = NULL, last_hint = NULL WHERE recvq = $1",
                     SQL_ARGS(sql_text(queue)), err) &&
            sql_exec(db, "UPDATE recvqueues SET start_lsn = $2 WHERE recvq = $1 AND start_lsn > $2",
                     SQL_ARGS(sql_text(queue), sql_int(position->complete_lsn)), err) &&
            exceptions_abandon(control, queue, err) &&
            (!position->emptied ||
             event_add(control, &(struct event){.name = queue, .kind = "purgeq"}, err,
                       "purged of everything above LSN %s", lsn_text(position->complete_lsn).text));
    }
    return announce(control, group, ok, err);
}

bool phase_open(struct control *control, const char *group, const char *diverged, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    bool ok = sql_exec(db,
                       "UPDATE mcgparms SET phase = 'open', diverged = coalesce(diverged, $2),"
                       " step_lsn = 0, cleared_lsn = CASE WHEN failover_lsn < cleared_lsn"
                       " THEN failover_lsn ELSE cleared_lsn END,"
                       " divergences = divergences + 1,"
                       " failover_lsn = NULL, failover_time = NULL, failover_consistent = NULL,"
                       " failover_reason = NULL, failover_forced = NULL,"
                       " failover_finished = NULL WHERE mcgname = $1",
                       SQL_ARGS(sql_text(group), sql_text(diverged)), err) &&
              sql_exec(db, "UPDATE recvqueues SET stranded = NULL WHERE mcgname = $1",
                       SQL_ARGS(sql_text(group)), err) &&
              record(control, group, "reopen", "opened again", err) &&
              (diverged == NULL || record(control, group, "diverged", diverged, err));
    return announce(control, group, ok, err);
}

#define CLEAR_DIVERGED "UPDATE mcgparms SET diverged = NULL WHERE mcgname = $1"

static bool clear_diverged(struct control *control, const char *group, struct error *err)
{
    struct sql *db = control_sql(control);
    const struct sql_arg *args = SQL_ARGS(sql_text(group));
    int64_t marked = 0;
    return sql_query_int(
               db,
               "SELECT 1 FROM mcgparms WHERE mcgname = $1 AND diverged IS NOT NULL"
               " UNION SELECT 1 FROM source_tables WHERE mcgname = $1 AND diverged IS NOT NULL",
               args, &marked, err) &&
           (!marked || record(control, group, "mended", "the diverged mark is cleared", err)) &&
           sql_exec(db, CLEAR_DIVERGED, args, err) &&
           sql_exec(db, "UPDATE source_tables SET diverged = NULL WHERE mcgname = $1", args, err);
}

bool phase_clear_diverged(struct control *control, const char *group, struct error *err)
{
    return control_begin(control, group, SQL_WRITE, err) &&
           announce(control, group, clear_diverged(control, group, err), err);
}

bool phase_count_divergences(struct control *control, const char *group, int64_t *count,
                             struct error *err)
{
    return sql_query_int(control_sql(control),
                         "SELECT divergences FROM mcgparms WHERE mcgname = $1",
                         SQL_ARGS(sql_text(group)), count, err);
}

bool phase_clear_counted(struct control *control, const char *group, int64_t count,
                         struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    int64_t now = 0;
    bool ok = phase_count_divergences(control, group, &now, err) &&
              (now != count || clear_diverged(control, group, err));
    return announce(control, group, ok, err);
}

bool phase_trust(struct control *control, const char *group, struct error *err)
{
    if (!control_begin(control, group, SQL_WRITE, err)) {
        return false;
    }
    bool ok = sql_exec(control_sql(control), CLEAR_DIVERGED, SQL_ARGS(sql_text(group)), err) &&
              source_state_trust(control, group, err) &&
              load_request_delete(control, group, NULL, err) &&
              record(control, group, "trust", "the target is declared equal to the source", err);
    return announce(control, group, ok, err);
}

bool phase_restore_point(struct control *control, const char *group, lsn_t lsn, struct error *err)
{
    return sql_exec(control_sql(control),
                    "UPDATE mcgparms SET phase = 'failed_over', failover_lsn = $2,"
                    " failover_forced = 0 WHERE mcgname = $1",
                    SQL_ARGS(sql_text(group), sql_int(lsn)), err);
}

bool phase_check_open(struct control *control, const char *group, struct error *err)
{
    struct group_state *state = group_state_load(control, group, err);
    bool ok = state != NULL;
    if (ok && state->phase != GROUP_OPEN) {
        error_record(err, ERROR_FAILED, "it is closed by a failover, so its target may be in use");
        ok = error_hint(err, "to replicate again, run: lockstep modify %s reopen", group);
    }
    group_state_free(state);
    return ok;
}

struct control_lock *phase_exclude_failover(struct control *control, const char *group,
                                            int timeout_ms, struct error *err)
{
    struct control_lock *lock = control_lock(control, ROLE_FAILOVER, group, timeout_ms, err);
    if (lock != NULL && !phase_check_open(control, group, err)) {
        control_unlock(lock);
        return NULL;
    }
    return lock;
}
