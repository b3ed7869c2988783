#include "coordinator/store/activity.h"

#include "base/clock.h"

const char *const activity_part_names[ACTIVITY_PARTS] = {
    "mcgsync_delay", "dependency_delay", "workq_wait_time", "retry_time", "dbms_time",
};

/* From columns 1 to 8 of a row, in the order of the fields. */
static void add_work(struct activity_work *work, const struct sql_rows *row, double share)
{
    work->covered_ms += share * sql_rows_real(row, 1);
    work->transactions += share * sql_rows_real(row, 2);
    work->rows += share * sql_rows_real(row, 3);
    for (size_t i = 0; i < ACTIVITY_PARTS; i++) {
        work->part_ms[i] += share * sql_rows_real(row, 4 + i);
    }
}

bool activity_spread(struct control *control, const char *queue, int64_t start_us,
                     int64_t bucket_us, struct activity_work *buckets, size_t count,
                     struct error *err)
{
    struct sql_rows *rows = sql_query(
        control_sql(control),
        "SELECT monitor_time, interval_ms, trans_applied, rows_applied,"
        " trans_applied * mcgsync_delay, trans_applied * dependency_delay,"
        " trans_applied * workq_wait_time, trans_applied * retry_time, trans_applied * dbms_time"
        " FROM applymon WHERE recvq = $1 AND monitor_time > $2",
        SQL_ARGS(sql_text(queue), sql_time(start_us)), err);
    while (sql_rows_next(rows)) {
        int64_t length_us = sql_rows_int(rows, 1) > 0 ? sql_rows_int(rows, 1) * US_PER_MS : 1;
        int64_t end_us = sql_rows_time(rows, 0) - start_us;
        int64_t at_us = end_us > length_us ? end_us - length_us : 0;
        for (int64_t i = at_us / bucket_us; at_us < end_us && (size_t)i < count; i++) {
            int64_t next_us = (i + 1) * bucket_us < end_us ? (i + 1) * bucket_us : end_us;
            add_work(&buckets[i], rows, (double)(next_us - at_us) / (double)length_us);
            at_us = next_us;
        }
    }
    return sql_rows_end(rows);
}

static bool accumulate_work(struct sql *db, const char *queue, struct activity_totals *totals,
                            struct error *err)
{
    struct sql_rows *rows = sql_query(
        db,
        "SELECT max(monitor_time), sum(interval_ms), sum(trans_applied), sum(rows_applied),"
        " sum(trans_applied * mcgsync_delay), sum(trans_applied * dependency_delay),"
        " sum(trans_applied * workq_wait_time), sum(trans_applied * retry_time),"
        " sum(trans_applied * dbms_time) FROM applymon WHERE recvq = $1 AND monitor_time > $2",
        SQL_ARGS(sql_text(queue), sql_time(totals->work_through_us)), err);
    if (sql_rows_next(rows) && sql_rows_type(rows, 0) != SQL_NULL) {
        totals->work_through_us = sql_rows_time(rows, 0);
        add_work(&totals->work, rows, 1);
    }
    return sql_rows_end(rows);
}

static bool accumulate_exceptions(struct sql *db, const char *queue, struct activity_totals *totals,
                                  struct error *err)
{
    struct sql_rows *rows =
        sql_query(db,
                  "SELECT max(exception_time), count(*) FROM exceptions"
                  " WHERE recvq = $1 AND exception_time > $2",
                  SQL_ARGS(sql_text(queue), sql_time(totals->exceptions_through_us)), err);
    if (sql_rows_next(rows) && sql_rows_type(rows, 0) != SQL_NULL) {
        totals->exceptions_through_us = sql_rows_time(rows, 0);
        totals->exceptions += sql_rows_int(rows, 1);
    }
    return sql_rows_end(rows);
}

/* A row's time is taken inside its group's write, so rows become visible in order of time. */
bool activity_accumulate(struct control *control, const char *queue, struct activity_totals *totals,
                         struct error *err)
{
    struct sql *db = control_sql(control);
    return accumulate_work(db, queue, totals, err) && accumulate_exceptions(db, queue, totals, err);
}

struct sql_rows *activity_exceptions(struct control *control, const char *queue, int64_t limit,
                                     struct error *err)
{
    return sql_query(
        control_sql(control),
        "SELECT exception_time, lsn, table_name, reason,"
        " substr(detail, 1, 600) || CASE WHEN length(detail) > 600 THEN '...' ELSE '' END,"
        " is_applied,"
        " substr(change, 1, 600) || CASE WHEN length(change) > 600 THEN '...' ELSE '' END,"
        " resolution FROM exceptions WHERE recvq = $1 ORDER BY exception_time DESC LIMIT $2",
        SQL_ARGS(sql_text(queue), sql_int(limit)), err);
}

struct sql_rows *activity_events(struct control *control, const char *group, int64_t limit,
                                 struct error *err)
{
    return sql_query(control_sql(control),
                     "SELECT event_time, recvq, kind, detail, actor, times FROM events"
                     " WHERE mcgname = $1 ORDER BY event_time DESC LIMIT $2",
                     SQL_ARGS(sql_text(group), sql_int(limit)), err);
}
