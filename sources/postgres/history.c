#include "sources/postgres/history.h"

#include "base/clock.h"
#include "base/lsn_text.h"

static bool refuse(const struct history *history, const char *sign, lsn_t lsn, struct error *err)
{
    error_record(err, ERROR_INCONSISTENT,
                 "the source has been rewound: %s LSN %s, and the queues already had LSN %s", sign,
                 lsn_text(lsn).text, lsn_text(history->known_lsn).text);
    return error_hint(err,
                      "the target has transactions that the source has lost: keep them with "
                      "lockstep failover %s, or give them up with: lockstep verify %s --repair",
                      history->group, history->group);
}

bool history_read(const struct pg_source *source, const struct source_consumer *consumer,
                  struct history *history, struct error *err)
{
    struct sql_rows *rows =
        sql_query(source->db,
                  "SELECT (pg_current_wal_insert_lsn() - '0/0')::int8,"
                  " (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::int8,"
                  " (redo_lsn - '0/0')::int8, extract(epoch FROM checkpoint_time)::int8"
                  " FROM pg_control_checkpoint()",
                  NULL, err);
    if (!rows) {
        return false;
    }
    (void)sql_rows_next(rows);
    lsn_t end = sql_rows_int(rows, 0);
    int64_t started_us = sql_rows_int(rows, 1);
    lsn_t checkpoint = sql_rows_int(rows, 2);
    int64_t checkpoint_us = sql_rows_int(rows, 3) * US_PER_SECOND;
    sql_rows_free(rows);

    bool restarted = consumer->queue_time_us != 0 && consumer->queue_time_us < started_us;
    *history = (struct history){source->group, consumer->after_lsn, restarted ? started_us : 0};
    if (consumer->queue_count > 0) {
        history->known_lsn =
            lsn_max(consumer->after_lsn, consumer->queue_lsns[consumer->queue_count - 1]);
    }
    /* The server sends only what it has flushed, so no crash takes its log below the queues. */
    if (end < history->known_lsn) {
        return refuse(history, "its WAL ends at", end, err);
    }
    /* A checkpoint's time is cut to the second. */
    if (restarted && checkpoint < history->known_lsn && checkpoint_us >= started_us) {
        return refuse(history, "since it started it has made a checkpoint at", checkpoint, err);
    }
    return true;
}

bool history_check_commit(const struct history *history, lsn_t start, int64_t time_us,
                          struct error *err)
{
    if (history->restarted_us != 0 && start < history->known_lsn &&
        time_us > history->restarted_us) {
        return refuse(history, "since it started it has committed at", start, err);
    }
    return true;
}
