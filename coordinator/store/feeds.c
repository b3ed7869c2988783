#include "coordinator/store/feeds.h"

#include "coordinator/store/statement.h"

bool feeds_report(struct control *control, const char *group, const char *name,
                  int64_t source_time_us, struct error *err)
{
    int64_t now_us = control_now_us(control);
    return control_write_lazily(
        control, group,
        "INSERT INTO feeds (recvq, heard_time, source_time)"
        " SELECT recvq, $3, $4 FROM recvqueues"
        " WHERE mcgname = $1 AND $2 IN (mcgname, recvq)"
        " ON CONFLICT (recvq) DO UPDATE"
        " SET heard_time = excluded.heard_time, source_time = excluded.source_time",
        SQL_ARGS(sql_text(group), sql_text(name), sql_time(now_us),
                 sql_time(source_time_us != 0 ? source_time_us : now_us)),
        false, err);
}

bool feeds_read(struct control *control, const struct group_state *group, struct feed_sign *signs,
                struct error *err)
{
    struct sql_rows *rows =
        sql_query(control_sql(control),
                  "SELECT recvq, heard_time, source_time"
                  " FROM feeds JOIN recvqueues USING (recvq) WHERE mcgname = $1",
                  SQL_ARGS(sql_text(group->name)), err);
    while (sql_rows_next(rows)) {
        const struct queue_state *queue = group_state_queue(group, sql_rows_text(rows, 0));
        if (queue != NULL) {
            signs[queue - group->queues] =
                (struct feed_sign){sql_rows_time(rows, 1), sql_rows_time(rows, 2)};
        }
    }
    return sql_rows_end(rows);
}
