#include "coordinator/store/monitor.h"

#include "base/clock.h"
#include "base/mem.h"
#include "coordinator/store/exceptions.h"

#define US_PER_DAY (US_PER_SECOND * 24 * 60 * 60)

/* Each deletes only the oldest thousand or so, so that lowering monitor_days cannot keep the
 * store locked against publishing. The following intervals take the rest. */
#define DELETE_EXPIRED(table)                                                                      \
    "DELETE FROM " table " WHERE recvq = $1 AND monitor_time <= (SELECT max(monitor_time) FROM"    \
    " (SELECT monitor_time FROM " table " WHERE recvq = $1 AND monitor_time < $2"                  \
    " ORDER BY monitor_time LIMIT 1000) oldest)"

static bool write_work(struct sql *db, const char *queue, int64_t now_us,
                       const struct monitor_sample *sample, struct error *err)
{
    const struct monitor_latency latency =
        sample->trans_applied > 0 ? sample->latency : (struct monitor_latency){0};
    return sql_exec(
        db,
        "INSERT INTO applymon (monitor_time, recvq, interval_ms, trans_applied, rows_applied,"
        " frames_swept, apply_latency, dependency_delay, mcgsync_delay, workq_wait_time,"
        " retry_time, dbms_time, apply_latency_p99, capture_latency, qlatency, end2end_latency)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)",
        SQL_ARGS(sql_time(now_us), sql_text(queue), sql_int(sample->interval_ms),
                 sql_int(sample->trans_applied), sql_int(sample->rows_applied),
                 sql_int(sample->frames_swept), sql_real(latency.apply),
                 sql_real(latency.dependency_delay), sql_real(latency.mcgsync_delay),
                 sql_real(latency.workq_wait), sql_real(latency.retry), sql_real(latency.dbms),
                 sql_real(latency.apply_p99), sql_real(latency.capture), sql_real(latency.queue),
                 sql_real(latency.end2end)),
        err);
}

static bool write_standing(struct sql *db, const struct publisher *publisher, int64_t now_us,
                           const struct monitor_sample *sample, struct error *err)
{
    return sql_exec(db,
                    "INSERT INTO mcgmon (monitor_time, mcgname, recvq, max_cmt_lsn, safe_lsn,"
                    " num_trans_mcg_delay, is_most_behind, waiting_for)"
                    " VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
                    SQL_ARGS(sql_time(now_us), sql_text(publisher->group),
                             sql_text(publisher->queue), sql_int(sample->max_cmt_lsn),
                             sql_int(sample->safe_lsn), sql_int(sample->trans_delayed),
                             sql_int(sample->is_most_behind), sql_text(sample->waiting_for)),
                    err);
}

static bool write_waits(struct sql *db, const char *queue, int64_t now_us,
                        const struct monitor_sample *sample, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < sample->wait_count; i++) {
        const struct monitor_wait *wait = &sample->waits[i];
        ok = sql_exec(db,
                      "INSERT INTO mcgwait (monitor_time, recvq, waiting_for, wait_ms)"
                      " VALUES ($1, $2, $3, $4)",
                      SQL_ARGS(sql_time(now_us), sql_text(queue), sql_text(wait->queue),
                               sql_real(wait->wait_ms)),
                      err);
    }
    return ok;
}

static bool delete_expired(struct sql *db, const char *queue, int64_t now_us, int64_t keep_days,
                           struct error *err)
{
    static const char *const statements[] = {
        DELETE_EXPIRED("applymon"),
        DELETE_EXPIRED("mcgmon"),
        DELETE_EXPIRED("mcgwait"),
    };
    if (keep_days >= now_us / US_PER_DAY) {
        return true;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(statements); i++) {
        ok = sql_exec(db, statements[i],
                      SQL_ARGS(sql_text(queue), sql_time(now_us - keep_days * US_PER_DAY)), err);
    }
    return ok;
}

bool monitor_write(struct control *control, const struct publisher *publisher,
                   const struct monitor_sample *sample, int64_t keep_days, struct error *err)
{
    if (!publish_begin(control, publisher, SQL_WRITE_LAZY, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    int64_t now_us = control_now_us(control);
    bool ok = (sample->rows == MONITOR_STANDING ||
               write_work(db, publisher->queue, now_us, sample, err)) &&
              (sample->rows == MONITOR_WORK ||
               (write_standing(db, publisher, now_us, sample, err) &&
                write_waits(db, publisher->queue, now_us, sample, err))) &&
              exceptions_resolve(control, publisher->queue, err) &&
              delete_expired(db, publisher->queue, now_us, keep_days, err);
    return control_finish(control, ok, false, err);
}
