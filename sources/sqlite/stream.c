/* A stream that is alone cuts wherever it finds the log's end, and writes only to prune. Streams
 * that share a group must agree, so they end transactions only at recorded cuts, and record one
 * when they run out. A cut is recorded at the log's end under the write lock: whoever sees a later
 * entry therefore sees the cut too, and cannot straddle it. With virtual tables, cuts are always
 * recorded, and compared_cut.h makes them. */
#include "sources/sqlite/stream.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/crash.h"
#include "base/file_wakeup.h"
#include "base/lsn_text.h"
#include "sources/sqlite/changelog.h"
#include "sources/sqlite/compared_cut.h"
#include "sources/sqlite/digests.h"
#include "sources/sqlite/fold.h"
#include "sources/sqlite/tracking.h"
#include "sources/sqlite/trim.h"

#define SHARED_CUT_EVERY_US (50 * US_PER_MS)
#define REST_PER_COMPARISON 4
#define SHORTEST_POLL_MS 1
#define LONGEST_POLL_MS 500
#define UNWATCHED_POLL_MS 20
#define PATIENCE_MS 10000

struct stream {
    struct sqlite_source *sqlite;
    const char *slot;
    const struct source_consumer *consumer;
    struct fold *fold;
    struct file_wakeup *wakeup;
    lsn_t position; /* Everything up to here has been sent. */
    lsn_t end;      /* Of the log, when last seen. */
    lsn_t synced;   /* The log is durable up to here. */
    struct trim trim;
    int64_t losses;
    int64_t cut_at_us;
    int64_t heartbeat_at_us;
    int poll_ms;

    bool has_virtual; /* As of the schema `virtual_for`. */
    int64_t virtual_for;
    int64_t compared_version; /* The file's data_version before the last comparison. */
    int64_t compare_at_us;
};

static bool require_entry(struct stream *stream, lsn_t lsn, struct error *err)
{
    int64_t time_us = 0;
    if (!changelog_time(stream->sqlite, lsn, &time_us, err)) {
        return false;
    }
    if (time_us == 0) {
        error_record(err, ERROR_INCONSISTENT,
                     "the change log in %s does not have LSN %s, which the queues hold: the file "
                     "was restored, rewound or replaced",
                     sql_name(stream->sqlite->db), lsn_text(lsn).text);
        return error_hint(err, LOG_START_AFRESH_HINT, stream->sqlite->group);
    }
    return true;
}

static bool check_slot(struct stream *stream, struct error *err)
{
    struct source_slot slot;
    if (!changelog_read_slot(&stream->sqlite->base, stream->slot, &slot, err)) {
        return false;
    }
    stream->trim = (struct trim){stream->slot, .confirmed = slot.confirmed_lsn};
    if (slot.exists && slot.confirmed_lsn <= stream->position) {
        return true;
    }
    error_record(
        err, ERROR_INCONSISTENT, "slot %s in %s %s: the changes after LSN %s are no longer kept",
        stream->slot, sql_name(stream->sqlite->db),
        slot.exists ? "has moved past the queues" : "is lost", lsn_text(stream->position).text);
    return error_hint(err, "mend the gap with: lockstep verify %s --repair", stream->sqlite->group);
}

/* A stream that was alone recorded no cuts, so shared ones record those that it left queues at. */
static bool adopt_cuts(struct stream *stream, const lsn_t *lsns, size_t count, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = lsns[i] < stream->position ||
             (require_entry(stream, lsns[i], err) &&
              (!stream->consumer->is_shared || changelog_record_cut(stream->sqlite, lsns[i], err)));
    }
    return ok;
}

static bool check_queues(struct stream *stream, struct error *err)
{
    const struct source_consumer *consumer = stream->consumer;
    struct sqlite_source *sqlite = stream->sqlite;
    if (!sql_begin(sqlite->db, consumer->is_shared ? SQL_WRITE : SQL_READ, err)) {
        return false;
    }
    bool ok = check_slot(stream, err) && adopt_cuts(stream, &consumer->after_lsn, 1, err) &&
              adopt_cuts(stream, consumer->queue_lsns, consumer->queue_count, err) &&
              adopt_cuts(stream, consumer->group_lsns, consumer->group_count, err) &&
              tracking_count_losses(sqlite, &stream->losses, err);
    return sql_finish(sqlite->db, ok, err);
}

/* Whoever streams audits first. Starting again therefore has the group marked as diverged before
 * any queue gets past the loss. */
static bool check_no_new_loss(struct stream *stream, struct error *err)
{
    int64_t losses = 0;
    if (!tracking_count_losses(stream->sqlite, &losses, err)) {
        return false;
    }
    return losses == stream->losses ||
           error_set(err, ERROR_UNAVAILABLE,
                     "a table in %s has changed in a way that its triggers do not log",
                     sql_name(stream->sqlite->db));
}

static bool records_cuts(const struct stream *stream)
{
    return stream->consumer->is_shared || stream->has_virtual;
}

static bool look_for_virtual(struct stream *stream, struct error *err)
{
    bool is_known = stream->virtual_for == stream->sqlite->checked_schema;
    stream->virtual_for = stream->sqlite->checked_schema;
    return is_known || digests_are_kept(stream->sqlite, &stream->has_virtual, err);
}

/* LSN_NONE if there is none yet. */
static bool choose_cut(struct stream *stream, lsn_t *cut, struct error *err)
{
    const struct source_consumer *consumer = stream->consumer;
    if (!changelog_next_cut(stream->sqlite, stream->position, cut, err)) {
        return false;
    }
    for (size_t i = 0; i < consumer->queue_count; i++) {
        lsn_t lsn = consumer->queue_lsns[i];
        if (lsn > stream->position && (*cut == LSN_NONE || lsn < *cut)) {
            *cut = lsn;
        }
    }
    if (*cut == LSN_NONE && !records_cuts(stream)) {
        *cut = stream->end;
    }
    return true;
}

/* In a read transaction: sends the changes up to the next cut, if there is one. */
static bool send_changes(struct stream *stream, lsn_t *cut, int64_t *time_us, struct error *err)
{
    struct sqlite_source *sqlite = stream->sqlite;
    bool checked = false;
    if (!tracking_is_checked(sqlite, &checked, err)) {
        return false;
    }
    if (!checked) {
        return true; /* The next round sees to the schema. */
    }
    if (!look_for_virtual(stream, err) || !changelog_end(sqlite, &stream->end, err)) {
        return false;
    }
    if (stream->end == stream->position) {
        return true;
    }
    if (!check_no_new_loss(stream, err) || !require_entry(stream, stream->position, err) ||
        !choose_cut(stream, cut, err)) {
        return false;
    }
    if (*cut == LSN_NONE) {
        return true;
    }
    /* The target must never hold what a power loss could take from the source. Where cuts are
     * recorded, the record of the cut must last as well. */
    if (records_cuts(stream) || *cut > stream->synced) {
        if (!sqlite_sync(sqlite->db, err)) {
            return false;
        }
        stream->synced = stream->end;
    }
    return changelog_time(sqlite, *cut, time_us, err) &&
           fold_send(stream->fold, stream->position, *cut, err);
}

static bool send_heartbeat(struct stream *stream, struct error *err)
{
    const struct source_consumer *consumer = stream->consumer;
    stream->heartbeat_at_us =
        clock_monotonic_us() + consumer->heartbeat_ms(consumer->context) * US_PER_MS;
    return consumer->sink.commit(consumer->sink.context, stream->position, 0, err);
}

static bool send_transaction(struct stream *stream, bool *sent, struct error *err)
{
    struct sqlite_source *sqlite = stream->sqlite;
    const struct change_sink *sink = &stream->consumer->sink;
    lsn_t cut = LSN_NONE;
    int64_t time_us = 0;
    if (!tracking_refresh_when_quiet(sqlite, stream->position, err) ||
        !sql_begin(sqlite->db, SQL_READ, err) ||
        !sql_finish(sqlite->db, send_changes(stream, &cut, &time_us, err), err)) {
        return false;
    }
    *sent = cut != LSN_NONE;
    if (!*sent) {
        return true;
    }
    stream->position = cut;
    stream->cut_at_us = clock_monotonic_us() + SHARED_CUT_EVERY_US;
    /* The heartbeat makes the consumer wait out a full queue now. Inside our next read transaction
     * it would keep the application's WAL from being emptied. */
    return sink->commit(sink->context, cut, time_us, err) && send_heartbeat(stream, err);
}

/* The application comes first: while it is in a transaction, our own writes are put off. */
static bool try_write(struct stream *stream, bool (*write)(struct stream *, struct error *),
                      bool is_needed, struct error *err)
{
    struct sqlite_source *sqlite = stream->sqlite;
    sqlite_set_timeout(sqlite->db, UNWATCHED_POLL_MS);
    sqlite_yield_to_others(sqlite->db, is_needed ? sqlite->patience_ms : SQLITE_ENDLESS_PATIENCE);
    bool begun = sql_begin(sqlite->db, SQL_WRITE_LAZY, err);
    sqlite_set_timeout(sqlite->db, sqlite->timeout_ms);
    sqlite_yield_to_others(sqlite->db, sqlite->patience_ms);
    return begun ? sql_finish(sqlite->db, write(stream, err), err) : err->kind == ERROR_HELD;
}

static bool write_cut(struct stream *stream, struct error *err)
{
    lsn_t cut = LSN_NONE;
    if (!changelog_next_cut(stream->sqlite, stream->position, &cut, err)) {
        return false;
    }
    return cut != LSN_NONE || (tracking_repair(stream->sqlite, stream->position, err) &&
                               compared_cut_under_lock(stream->sqlite, &cut, err));
}

/* Any commit may have changed a virtual table. A comparison reads them whole, so it is followed by
 * a rest in proportion, which also gives other processes their turn. */
static bool compare_if_due(struct stream *stream, struct error *err)
{
    struct sqlite_source *sqlite = stream->sqlite;
    int64_t start_us = clock_monotonic_us();
    int64_t version = 0;
    lsn_t cut = LSN_NONE;
    if (!stream->has_virtual || sqlite->unchecked_since_us != 0 ||
        start_us < stream->compare_at_us) {
        return true;
    }
    if (!sql_query_int(sqlite->db, "PRAGMA data_version", NULL, &version, err) ||
        !changelog_next_cut(sqlite, stream->position, &cut, err)) {
        return false;
    }
    if (cut != LSN_NONE ||
        (version == stream->compared_version && stream->end <= stream->position)) {
        return true;
    }
    if (compared_cut_make(sqlite, NULL, stream->position, &cut, err)) {
        stream->compared_version = version;
    } else if (err->kind != ERROR_HELD) {
        return false;
    }
    int64_t now_us = clock_monotonic_us();
    stream->compare_at_us = now_us + SHARED_CUT_EVERY_US +
                            (cut == LSN_NONE ? 0 : (now_us - start_us) * REST_PER_COMPARISON);
    stream->poll_ms = SHORTEST_POLL_MS;
    return true;
}

static lsn_t confirmable(const struct stream *stream)
{
    return lsn_min(stream->consumer->durable_lsn(stream->consumer->context), stream->position);
}

static bool write_confirmation(struct stream *stream, struct error *err)
{
    return trim_write(&stream->trim, stream->sqlite, confirmable(stream), err);
}

static bool do_chores(struct stream *stream, struct error *err)
{
    int64_t now_us = clock_monotonic_us();
    bool cut_due = stream->consumer->is_shared && !stream->has_virtual &&
                   stream->end > stream->position && now_us >= stream->cut_at_us;
    bool confirm_due = false;
    return compare_if_due(stream, err) &&
           (!cut_due || (try_write(stream, write_cut, true, err) && CRASH_POINT("capture.cut"))) &&
           trim_is_due(&stream->trim, stream->sqlite, confirmable(stream), &confirm_due, err) &&
           (!confirm_due || (try_write(stream, write_confirmation, stream->trim.is_forced, err) &&
                             CRASH_POINT("capture.pruned"))) &&
           (now_us < stream->heartbeat_at_us || send_heartbeat(stream, err));
}

/* A write to the WAL wakes us a little before its commit can be seen, and nothing tells when that
 * is. So each one is followed by polls at doubling intervals. */
static bool await_change(struct stream *stream, bool sent, struct error *err)
{
    const struct source_consumer *consumer = stream->consumer;
    if (sent) {
        /* Not to be woken: under load, this pause lets commits share a sync. */
        stream->poll_ms = SHORTEST_POLL_MS;
        return consumer->idle(consumer->context, -1, stream->end > stream->position ? 0 : 1, err);
    }
    int fd = file_wakeup_fd(stream->wakeup);
    int wait_ms = clock_ms_until(stream->heartbeat_at_us);
    wait_ms = wait_ms < stream->poll_ms ? wait_ms : stream->poll_ms;
    if (wait_ms > UNWATCHED_POLL_MS &&
        (fd < 0 || stream->trim.has_more || stream->end > stream->position)) {
        wait_ms = UNWATCHED_POLL_MS;
    }
    if (!consumer->idle(consumer->context, fd, wait_ms, err)) {
        return false;
    }
    int last_ms = file_wakeup_clear(stream->wakeup) ? 0 : stream->poll_ms;
    stream->poll_ms = (int)backoff_next(last_ms, SHORTEST_POLL_MS, LONGEST_POLL_MS);
    return true;
}

bool sqlite_source_stream(struct source *source, const char *slot,
                          const struct source_consumer *consumer, struct error *err)
{
    struct sqlite_source *sqlite = sqlite_source_of(source);
    struct stream stream = {
        .sqlite = sqlite,
        .slot = slot,
        .consumer = consumer,
        .position = consumer->after_lsn,
        .poll_ms = SHORTEST_POLL_MS,
        .virtual_for = -1,
    };
    /* While no connection of ours was open, the application may have left WAL mode. */
    if (!sqlite_source_require_installed(sqlite, err) || !sqlite_use_wal(sqlite->db, err) ||
        !check_queues(&stream, err)) {
        return false;
    }
    /* Unlike a command, a stream can put a write off and try again. */
    int usual_patience_ms = sqlite->patience_ms;
    sqlite->patience_ms = PATIENCE_MS;
    sqlite_yield_to_others(sqlite->db, sqlite->patience_ms);
    stream.fold = fold_new(sqlite, consumer, err);
    stream.wakeup = file_wakeup_open(
        sqlite3_filename_wal(sqlite3_db_filename(sqlite_handle(sqlite->db), "main")));
    bool ok = stream.fold != NULL;
    while (ok) {
        bool sent = false;
        ok = send_transaction(&stream, &sent, err) && do_chores(&stream, err) &&
             await_change(&stream, sent, err);
    }
    file_wakeup_close(stream.wakeup);
    fold_free(stream.fold);
    sqlite->patience_ms = usual_patience_ms;
    sqlite_yield_to_others(sqlite->db, sqlite->patience_ms);
    return false;
}
