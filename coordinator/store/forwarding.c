/* Writes take the lock and the wake of the queue's name, so the rest of its group is left alone. */
#include "coordinator/store/forwarding.h"

#include "coordinator/store/statement.h"

static const char withdraw[] =
    "DELETE FROM forwarded_frames WHERE recvq = $1 AND $2 IN (reader, 0)";

bool forwarding_offer(struct control *control, const char *queue, int64_t file_identity,
                      struct error *err)
{
    struct sql *db = control_sql(control);
    (void)control_wake_fd(control, queue);
    if (!control_begin(control, queue, SQL_WRITE_LAZY, err)) {
        return false;
    }
    bool ok =
        sql_exec(db, withdraw, SQL_ARGS(sql_text(queue), sql_int(0)), err) &&
        sql_exec(db, "UPDATE mcgsync SET file_identity = $2, is_forwarded = 0 WHERE recvq = $1",
                 SQL_ARGS(sql_text(queue), sql_int(file_identity)), err);
    return control_finish(control, ok, false, err);
}

bool forwarding_pending(struct control *control, const char *queue,
                        struct forward_request *requests, size_t *count, struct error *err)
{
    struct sql_rows *rows =
        sql_query(control_sql(control),
                  "SELECT reader, sequence FROM forwarded_frames"
                  " WHERE recvq = $1 AND answer IS NULL ORDER BY sequence LIMIT $2",
                  SQL_ARGS(sql_text(queue), sql_int(FORWARDING_MOST_REQUESTS)), err);
    for (*count = 0; sql_rows_next(rows); ++*count) {
        requests[*count] =
            (struct forward_request){queue, sql_rows_int(rows, 0), sql_rows_int(rows, 1)};
    }
    return sql_rows_end(rows);
}

bool forwarding_answer(struct control *control, const struct forward_request *request,
                       const struct buf *answer, struct error *err)
{
    return control_write_lazily(control, request->queue,
                                "UPDATE forwarded_frames SET answer = $4"
                                " WHERE recvq = $1 AND reader = $2 AND sequence = $3",
                                SQL_ARGS(sql_text(request->queue), sql_int(request->reader),
                                         sql_int(request->sequence),
                                         sql_blob(answer->data, answer->size)),
                                false, err);
}

bool forwarding_ask(struct control *control, const struct forward_request *request,
                    struct error *err)
{
    return control_write_lazily(
        control, request->queue, "SELECT control_ask_frames($1, $2, $3)",
        SQL_ARGS(sql_text(request->queue), sql_int(request->reader), sql_int(request->sequence)),
        true, err);
}

bool forwarding_fetch(struct control *control, const struct forward_request *request,
                      enum forward_state *state, struct buf *answer, struct error *err)
{
    struct sql_rows *rows = sql_query(
        control_sql(control),
        "SELECT answer FROM forwarded_frames WHERE recvq = $1 AND reader = $2 AND sequence = $3",
        SQL_ARGS(sql_text(request->queue), sql_int(request->reader), sql_int(request->sequence)),
        err);
    *state = sql_rows_next(rows) ? FORWARD_PENDING : FORWARD_LOST;
    if (*state == FORWARD_PENDING && sql_rows_type(rows, 0) != SQL_NULL) {
        size_t size = 0;
        const void *bytes = sql_rows_blob(rows, 0, &size);
        buf_add(answer, bytes, size);
        *state = FORWARD_ANSWERED;
    }
    return sql_rows_end(rows);
}

bool forwarding_withdraw(struct control *control, const char *queue, int64_t reader,
                         struct error *err)
{
    return control_write_lazily(control, queue, withdraw,
                                SQL_ARGS(sql_text(queue), sql_int(reader)), false, err);
}
