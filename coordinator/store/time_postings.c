#include "coordinator/store/time_postings.h"

#include "coordinator/store/statement.h"

bool time_postings_read(struct control *control, const struct group_state *group,
                        const struct time_to_lsn_question *question,
                        struct gate_time_bound *time_bounds, struct error *err)
{
    struct sql_rows *rows = sql_query(
        control_sql(control),
        "SELECT recvq, through_lsn, last_lsn, late_lsn, late_us"
        " FROM reaches JOIN recvqueues USING (recvq) WHERE mcgname = $1 AND topic = $2"
        " AND generation = $3 AND after_lsn = $4 AND until_us = $5",
        SQL_ARGS(sql_text(group->name), sql_int(question->topic), sql_int(group->generation),
                 sql_int(question->after), sql_int(question->until_us)),
        err);
    if (rows == NULL) {
        return false;
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        time_bounds[i] = (struct gate_time_bound){.through = question->after};
    }
    while (sql_rows_next(rows)) {
        const struct queue_state *queue = group_state_queue(group, sql_rows_text(rows, 0));
        if (queue != NULL) {
            time_bounds[queue - group->queues] =
                (struct gate_time_bound){sql_rows_int(rows, 1), sql_rows_int(rows, 2),
                                         sql_rows_int(rows, 3), sql_rows_int(rows, 4)};
        }
    }
    sql_rows_free(rows);
    return true;
}

bool time_postings_post(struct control *control, const struct group_state *group, const char *queue,
                        const struct time_to_lsn_question *question,
                        const struct gate_time_bound *time_bound, struct error *err)
{
    return control_write_lazily(
        control, group->name,
        "INSERT INTO reaches (recvq, topic, generation, after_lsn, until_us, through_lsn, last_lsn,"
        " late_lsn, late_us) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
        " ON CONFLICT (recvq, topic) DO UPDATE SET generation = $3, after_lsn = $4, until_us = $5,"
        " through_lsn = $6, last_lsn = $7, late_lsn = $8, late_us = $9",
        SQL_ARGS(sql_text(queue), sql_int(question->topic), sql_int(group->generation),
                 sql_int(question->after), sql_int(question->until_us),
                 sql_int(time_bound->through), sql_int(time_bound->last_lsn),
                 sql_int(time_bound->late_lsn), sql_int(time_bound->late_time_us)),
        true, err);
}
