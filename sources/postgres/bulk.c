/* Why a chunk leaves no gap: it starts at the slot's confirmed position. We confirm only what the
 * queues hold durably. Somebody else might move the slot while neither of our connections has it,
 * but only forwards; so it is checked once the server has decoded, and before anything is fed. */
#include "sources/postgres/bulk.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "sources/postgres/slots.h"
#include "sources/postgres/synchronous.h"

#include <poll.h>

enum {
    /* The consumer's `idle` makes every queue write and flush, so it is kept for real pauses. */
    SHORT_PAUSE_MS = 20,
    MESSAGES_PER_TURN = 65536,
    LONGEST_WAIT_MS = 1000,
    LEAVE_POLLS = 100,
    SETTLE_POLL_MS = 1,
    BARRED_MINUTES = 5,
};

static bool read_position(const struct intake *intake, struct bulk_position *at, struct error *err)
{
    struct sql_rows *rows = sql_query(intake->source->db,
                                      "SELECT (restart_lsn - '0/0')::int8,"
                                      " (pg_current_wal_flush_lsn() - '0/0')::int8,"
                                      " (extract(epoch FROM now()) * 1000000)::int8"
                                      " FROM pg_replication_slots WHERE slot_name = $1::text"
                                      " AND restart_lsn IS NOT NULL",
                                      SQL_ARGS(sql_text(intake->slot.text)), err);
    if (sql_rows_next(rows)) {
        at->restart_lsn = sql_rows_int(rows, 0);
        at->end_lsn = sql_rows_int(rows, 1);
        at->end_time_us = sql_rows_int(rows, 2);
    }
    return sql_rows_end(rows);
}

bool bulk_is_due(struct bulk *bulk, const struct intake *intake, bool *due, struct error *err)
{
    const struct source_consumer *consumer = intake->consumer;
    /* After a restart, the history check must first see what lies between slot and queues. */
    bool is_vouched = intake->history.restarted_us == 0 || intake->fed_lsn > consumer->after_lsn;
    bool is_allowed = is_vouched && clock_monotonic_us() >= bulk->barred_until_us;
    int64_t threshold_bytes = is_allowed ? consumer->bulk_threshold_bytes(consumer->context) : 0;
    struct bulk_position at = {.fed_lsn = intake->fed_lsn};
    if (threshold_bytes > 0 && !read_position(intake, &at, err)) {
        return false;
    }
    *due = bulk_plan_next(&bulk->plan, &at, threshold_bytes);
    if (*due && !bulk->is_active) {
        log_info("capture for %s is %.1f MB behind: decoding in bulk after LSN %s", intake->name,
                 (double)(at.end_lsn - at.fed_lsn) / (double)MEBIBYTE, lsn_text(at.fed_lsn).text);
    } else if (!*due && bulk->is_active) {
        log_info("capture for %s is streaming again after LSN %s", intake->name,
                 lsn_text(at.fed_lsn).text);
    }
    bulk->at = at;
    bulk->is_active = *due;
    return true;
}

/* Brings the slot up to what has been fed, so that the chunk repeats none of it. Giving up costs
 * only those repeats. */
static bool settle_slot(const struct intake *intake, struct walsender *sender, struct error *err)
{
    const struct source_consumer *consumer = intake->consumer;
    int64_t deadline_us = clock_monotonic_us() + intake->source->timeout_ms * US_PER_MS;
    for (;;) {
        struct source_slot slot;
        if (!walsender_confirm(sender, err) || !intake_check_slot(intake, &slot, err)) {
            return false;
        }
        if (slot.confirmed_lsn >= intake->fed_lsn || clock_ms_until(deadline_us) == 0) {
            return true;
        }
        if (!consumer->idle(consumer->context, -1, SETTLE_POLL_MS, err)) {
            return false;
        }
    }
}

/* The same, where the slot can be moved only once the stream has ended. */
static bool await_durable(const struct intake *intake, struct error *err)
{
    const struct source_consumer *consumer = intake->consumer;
    int64_t deadline_us = clock_monotonic_us() + intake->source->timeout_ms * US_PER_MS;
    while (consumer->durable_lsn(consumer->context) < intake->fed_lsn &&
           clock_ms_until(deadline_us) > 0) {
        if (!consumer->idle(consumer->context, -1, SETTLE_POLL_MS, err)) {
            return false;
        }
    }
    return true;
}

/* Our walsender is given a moment to go by itself, as ending it leaves an error in the server's
 * log. */
static bool await_free_slot(const struct intake *intake, struct error *err)
{
    for (int i = 0; i < LEAVE_POLLS; i++) {
        struct source_slot slot;
        if (!intake_check_slot(intake, &slot, err)) {
            return false;
        }
        if (!slot.active) {
            return true;
        }
        (void)poll(NULL, 0, SETTLE_POLL_MS);
    }
    return pg_source_release_slot(intake->source, &intake->slot, err);
}

/* Waits for a message that is not PEEK_NOTHING. *refused says that a failure is the server's. */
static bool await_message(const struct intake *intake, struct peek *peek,
                          struct peek_message *message, bool *refused, struct error *err)
{
    const struct source_consumer *consumer = intake->consumer;
    for (;;) {
        *refused = !peek_read(peek, message, err);
        if (*refused || message->kind != PEEK_NOTHING) {
            return !*refused;
        }
        struct pollfd input = {.fd = peek_fd(peek), .events = POLLIN};
        if (poll(&input, 1, SHORT_PAUSE_MS) <= 0 &&
            !consumer->idle(consumer->context, input.fd, LONGEST_WAIT_MS, err)) {
            return false;
        }
    }
}

static bool deliver_chunk(struct bulk *bulk, struct intake *intake, struct peek *peek,
                          struct peek_message message, struct error *err)
{
    const struct source_consumer *consumer = intake->consumer;
    int64_t count = 0;
    bool refused = false;
    while (message.kind == PEEK_DATA) {
        if (!pgoutput_parse(intake->parser, message.data, message.size, err) ||
            !await_message(intake, peek, &message, &refused, err) ||
            (++count % MESSAGES_PER_TURN == 0 && !consumer->idle(consumer->context, -1, 0, err))) {
            return false;
        }
    }
    if (pgoutput_in_transaction(intake->parser)) {
        return error_set(err, ERROR_FAILED, "the source ended a chunk inside a transaction");
    }
    bulk_plan_note(&bulk->plan, count, intake->fed_lsn);
    /* A stream would say this only once it had read the log again. But the flushed log may end
     * inside a record, which a promoted standby would discard. */
    if (bulk->plan.decoded_lsn == bulk->at.end_lsn && intake->standbys.flushed_lsn == LSN_MAX) {
        intake_note_progress(intake, bulk->at.end_lsn, bulk->at.end_time_us);
    }
    return (intake->heartbeat_lsn == LSN_NONE || intake_send_heartbeat(intake, err)) &&
           consumer->idle(consumer->context, -1, 0, err);
}

/* Unless the server or the slot has gone. Anything else that matters, the stream meets too. */
static bool fall_back(struct bulk *bulk, const struct intake *intake, struct error *err)
{
    struct error cause = *err;
    struct source_slot slot;
    if (cause.kind == ERROR_INCONSISTENT || !intake_check_slot(intake, &slot, err)) {
        return false;
    }
    log_warning("capture for %s cannot decode in bulk, and only streams for %d minutes: %s",
                intake->name, BARRED_MINUTES, cause.message);
    bulk->barred_until_us = clock_monotonic_us() + US_PER_SECOND * 60 * BARRED_MINUTES;
    return true;
}

bool bulk_settle(const struct intake *intake, struct walsender *sender, struct error *err)
{
    const struct source_consumer *consumer = intake->consumer;
    lsn_t limit = LSN_NONE;
    bool ok = synchronous_confirm_limit(intake->source, &limit, err);
    walsender_limit_confirms(sender, limit);
    ok = ok && (limit != LSN_NONE ? settle_slot(intake, sender, err) : await_durable(intake, err));
    walsender_close(sender);
    return ok && await_free_slot(intake, err) &&
           (limit != LSN_NONE ||
            synchronous_advance_slot(intake->source, &intake->slot,
                                     consumer->durable_lsn(consumer->context), err));
}

bool bulk_read(struct bulk *bulk, struct intake *intake, struct error *err)
{
    if (!standby_wait_refresh(&intake->standbys, err)) {
        return false;
    }
    intake->resumed_lsn = intake->fed_lsn;
    struct peek *peek = peek_open(intake->source, &intake->slot, bulk->plan.limits, err);
    struct peek_message first;
    struct source_slot slot;
    bool refused = !peek;
    bool ok = peek && await_message(intake, peek, &first, &refused, err) &&
              intake_check_slot(intake, &slot, err) &&
              deliver_chunk(bulk, intake, peek, first, err);
    peek_close(peek);
    return ok || (refused && fall_back(bulk, intake, err));
}
