#include "coordinator/store/publish.h"

#include "coordinator/store/backend.h"
#include "coordinator/store/events.h"
#include "coordinator/store/statement.h"

static bool fenced(const struct publisher *publisher, struct error *err)
{
    return error_set(err, ERROR_FENCED, "queue %s was taken over by another process, or removed",
                     publisher->queue);
}

static struct sql_arg hint_of(const struct error *cause)
{
    return sql_text(cause && cause->hint[0] ? cause->hint : NULL);
}

bool publish_claim(struct control *control, struct publisher *publisher, struct error *err)
{
    if (!control_begin(control, publisher->group, SQL_WRITE, err)) {
        return false;
    }
    int64_t epoch = 0;
    bool ok = sql_query_int(control_sql(control),
                            "UPDATE mcgsync SET epoch = epoch + 1,"
                            " barrier_lsn = NULL, barrier_statement = NULL,"
                            " last_error = CASE WHEN stopped = 1 THEN last_error END,"
                            " last_hint = CASE WHEN stopped = 1 THEN last_hint END"
                            " WHERE recvq = $1 AND mcgname = $2 RETURNING epoch",
                            SQL_ARGS(sql_text(publisher->queue), sql_text(publisher->group)),
                            &epoch, err);
    if (ok && epoch == 0) {
        ok = error_set(err, ERROR_INPUT, "group %s has no queue %s", publisher->group,
                       publisher->queue);
    }
    if (!control_finish(control, ok, false, err)) {
        return false;
    }
    publisher->epoch = epoch;
    return true;
}

bool publish_begin(struct control *control, const struct publisher *publisher,
                   enum sql_access access, struct error *err)
{
    if (!control_begin(control, publisher->group, access, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    const char *holder = publisher->leader != NULL ? publisher->leader : publisher->queue;
    int64_t claimed = 0;
    if (sql_query_int(db, "SELECT 1 FROM mcgsync WHERE recvq = $1 AND epoch = $2",
                      SQL_ARGS(sql_text(holder), sql_int(publisher->epoch)), &claimed, err) &&
        (claimed || fenced(publisher, err))) {
        return true;
    }
    sql_rollback(db);
    return false;
}

/* Whether publishing `lsn` moves the safe LSN of a synchronized sibling: it does unless some
 * sibling lies at or below both the old position and the new. */
static bool moves_siblings(struct sql *db, const struct publisher *publisher, lsn_t lsn,
                           int64_t *moves, struct error *err)
{
    return sql_query_int(db,
                         "SELECT 1 FROM mcgsync own WHERE recvq = $1 AND state <> 'I'"
                         " AND max_cmt_lsn <> $2"
                         " AND CASE WHEN max_cmt_lsn < $2 THEN max_cmt_lsn ELSE $2 END <"
                         " (SELECT min(max_cmt_lsn) FROM mcgsync"
                         " WHERE mcgname = own.mcgname AND recvq <> $1 AND state <> 'I')",
                         SQL_ARGS(sql_text(publisher->queue), sql_int(lsn)), moves, err);
}

static bool write_position(struct control *control, const struct publisher *publisher,
                           const struct queue_position *position, struct error *err)
{
    struct sql *db = control_sql(control);
    if (!sql_exec(db,
                  "UPDATE mcgsync SET max_cmt_lsn = $3, max_cmt_time = $4,"
                  " applied_lsn = CASE WHEN $10 = 1 THEN applied_lsn ELSE $5 END,"
                  " dispatched_lsn = CASE WHEN $10 = 1 THEN dispatched_lsn ELSE $6 END,"
                  " pending_time = CASE WHEN $10 = 1 THEN pending_time ELSE $8 END,"
                  " keep_from_lsn = CASE WHEN $10 = 1 THEN keep_from_lsn ELSE $11 END,"
                  " applier_generation = $7, update_time = $9,"
                  " advance_time = CASE WHEN $3 > max_cmt_lsn THEN $9 ELSE advance_time END,"
                  " state = CASE WHEN state <> 'N' THEN state"
                  " WHEN $3 > (SELECT start_lsn FROM recvqueues WHERE recvq = $1) THEN 'A'"
                  " ELSE 'N' END WHERE recvq = $1 AND epoch = $2",
                  SQL_ARGS(sql_text(publisher->queue), sql_int(publisher->epoch),
                           sql_int(position->max_cmt_lsn), sql_time(position->max_cmt_time_us),
                           sql_int(position->applied_lsn), sql_int(position->dispatched_lsn),
                           sql_int(position->generation), sql_time(position->pending_time_us),
                           sql_time(control_now_us(control)), sql_int(position->is_follower),
                           sql_int(position->keep_from_lsn)),
                  err)) {
        return false;
    }
    return sql_changed(db) > 0 || fenced(publisher, err);
}

bool publish_position(struct control *control, const struct publisher *publisher,
                      const struct queue_position *position, struct error *err)
{
    if (control->ops->publish) {
        bool claimed = false;
        return (control->ops->publish(control, publisher, position, &claimed, err) ||
                error_wrap(err, "control store")) &&
               (claimed || fenced(publisher, err));
    }
    if (!control_begin(control, publisher->group, SQL_WRITE_LAZY, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    int64_t moves = 0;
    bool ok = moves_siblings(db, publisher, position->max_cmt_lsn, &moves, err) &&
              write_position(control, publisher, position, err);
    return control_finish_publish(control, ok, moves != 0, err);
}

bool publish_round(struct control *control, const struct publisher *leader,
                   const struct round_position *position, struct error *err)
{
    if (control->ops->publish_round) {
        bool claimed = false;
        return (control->ops->publish_round(control, leader, position, &claimed, err) ||
                error_wrap(err, "control store")) &&
               (claimed || fenced(leader, err));
    }
    if (!publish_begin(control, leader, SQL_WRITE_LAZY, err)) {
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < position->queue_count; i++) {
        const struct queue_applied *queue = &position->queues[i];
        ok = sql_exec(control_sql(control),
                      "UPDATE mcgsync SET applied_lsn = $3, dispatched_lsn = $4, pending_time = $5,"
                      " keep_from_lsn = $6 WHERE recvq = $1 AND applier_generation <= $2",
                      SQL_ARGS(sql_text(queue->queue), sql_int(position->generation),
                               sql_int(queue->applied_lsn), sql_int(position->dispatched_lsn),
                               sql_time(queue->pending_time_us), sql_int(queue->keep_from_lsn)),
                      err);
    }
    return control_finish(control, ok, false, err);
}

bool publish_stop(struct control *control, const struct publisher *publisher, lsn_t lsn,
                  const struct error *cause, struct error *err)
{
    if (!publish_begin(control, publisher, SQL_WRITE, err)) {
        return false;
    }
    bool ok =
        sql_exec(control_sql(control),
                 "UPDATE mcgsync SET stopped = 1, stopped_lsn = $2, last_error = $3,"
                 " last_hint = $4 WHERE recvq = $1",
                 SQL_ARGS(sql_text(publisher->queue), lsn == LSN_NONE ? sql_null() : sql_int(lsn),
                          sql_text(cause->message), hint_of(cause)),
                 err) &&
        event_add(control, &(struct event){.name = publisher->queue, .kind = "stop"}, err, "%s",
                  cause->message);
    return control_finish(control, ok, true, err);
}

bool publish_trouble(struct control *control, const struct publisher *publisher,
                     const struct error *cause, struct error *err)
{
    if (!publish_begin(control, publisher, SQL_WRITE_LAZY, err)) {
        return false;
    }
    bool ok = sql_exec(
        control_sql(control),
        "UPDATE mcgsync SET last_error = $2, last_hint = $3 WHERE recvq = $1 AND stopped = 0",
        SQL_ARGS(sql_text(publisher->queue), sql_text(cause ? cause->message : NULL),
                 hint_of(cause)),
        err);
    return control_finish(control, ok, false, err);
}

bool publish_barrier(struct control *control, const struct publisher *publisher, lsn_t lsn,
                     const char *statement, struct error *err)
{
    if (!publish_begin(control, publisher, SQL_WRITE_LAZY, err)) {
        return false;
    }
    bool ok =
        sql_exec(control_sql(control),
                 "UPDATE mcgsync SET barrier_lsn = $2, barrier_statement = $3 WHERE recvq = $1",
                 SQL_ARGS(sql_text(publisher->queue), lsn == LSN_NONE ? sql_null() : sql_int(lsn),
                          sql_text(statement)),
                 err);
    return control_finish(control, ok, true, err);
}

/* Neither is flushed: they concern only processes that a power loss would end too. */
bool publish_producer(struct control *control, const char *group, const char *queue,
                      int64_t generation, struct error *err)
{
    return control_write_lazily(control, group,
                                "UPDATE mcgsync SET producer_generation = $2 WHERE recvq = $1",
                                SQL_ARGS(sql_text(queue), sql_int(generation)), false, err);
}

bool publish_idle(struct control *control, const char *group, const char *queue, int64_t generation,
                  struct error *err)
{
    return control_write_lazily(control, group,
                                "UPDATE mcgsync SET applier_generation = $2 WHERE recvq = $1",
                                SQL_ARGS(sql_text(queue), sql_int(generation)), false, err);
}
