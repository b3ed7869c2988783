/* A keepalive says that the server has sent every transaction that ends at or below its position.
 * It becomes a heartbeat unless it arrives inside a transaction, or lies below what has been fed,
 * as it does while the server works its way up from the slot to where we asked it to start.
 *
 * Heartbeats are at least heartbeat_ms apart. The server sends a keepalive for every flush of its
 * log, and a target on the same server flushes for every heartbeat: the two would never rest. No
 * queue waits for this while the group's tables are busy, as every slot sees all their commits. */
#include "base/clock.h"
#include "base/stop.h"
#include "sources/postgres/bulk.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/slots.h"
#include "sources/postgres/synchronous.h"

enum {
    MESSAGES_PER_TURN = 4096,
    LONGEST_WAIT_MS = 1000, /* So that a change of heartbeat_ms is soon taken up. */
};

/* Each hand-over costs every queue a flush, a publish and a target commit. Once a period has handed
 * over this many messages, the rest wait for its end, so that a backlog shares that cost. */
#define PROMPT_MESSAGES 400
#define GATHER_PERIOD_US (8 * US_PER_MS)

#define LIMIT_INTERVAL_US (500 * US_PER_MS)

/* A server that shuts down ends ordinary sessions first, and still has the stream's end to send. */
#define SHUTDOWN_US (10 * US_PER_SECOND)

/* How long a stream that may confirm nothing goes on before the slot is moved. A new stream decodes
 * again from the slot's restart position, so one that is slow to get going runs for longer. */
#define UNCONFIRMED_US (10 * US_PER_SECOND)
#define RESTART_SHARE 10

struct stream {
    struct intake intake;
    struct bulk bulk;
    struct walsender *sender;

    int64_t beat_at_us; /* When the last heartbeat was fed. */
    int64_t asked_at_us;
    int64_t period_end_us;
    int64_t period_messages;
    int64_t messages; /* Since we last looked how far behind we are. */
    int64_t limit_due_us;
    lsn_t limit;
    int64_t limited_us;
    int64_t opened_us;
    int64_t start_up_us;    /* How long this stream took to reach what had been fed. */
    int64_t advance_due_us; /* 0 until this stream has fed something. */
    bool is_gathering;
    bool must_advance;
    bool has_looked;
    bool is_behind; /* A chunk is due. */
};

/* Does what is due, and says how long it is until the next thing will be. */
static bool keep_time(struct stream *stream, int *wait_ms, struct error *err)
{
    struct intake *intake = &stream->intake;
    int64_t now_us = clock_monotonic_us();
    int64_t interval_us = intake->consumer->heartbeat_ms(intake->consumer->context) * US_PER_MS;
    if (now_us >= stream->asked_at_us + interval_us) {
        stream->asked_at_us = now_us;
        if (!walsender_ask(stream->sender, err)) {
            return false;
        }
    }
    int64_t next_us = stream->asked_at_us + interval_us;
    if (intake->heartbeat_lsn != LSN_NONE && !pgoutput_in_transaction(intake->parser)) {
        int64_t due_us = stream->beat_at_us + interval_us;
        if (now_us < due_us) {
            next_us = due_us < next_us ? due_us : next_us;
        } else {
            /* One that repeats an LSN causes no write, and need not delay the next. */
            stream->beat_at_us = intake->heartbeat_lsn > intake->fed_lsn ? now_us : 0;
            if (!intake_send_heartbeat(intake, err)) {
                return false;
            }
        }
    }
    int left_ms = clock_ms_until(next_us);
    *wait_ms = left_ms < LONGEST_WAIT_MS ? left_ms : LONGEST_WAIT_MS;
    return true;
}

/* Reads until no input is waiting, or the consumer is due a turn, or a chunk is due. */
static bool read_some(struct stream *stream, bool *drained, struct error *err)
{
    struct intake *intake = &stream->intake;
    const struct source_consumer *consumer = intake->consumer;
    int64_t look_every = bulk_plan_look_every(consumer->bulk_threshold_bytes(consumer->context));
    *drained = false;
    for (int i = 0; i < MESSAGES_PER_TURN && !*drained; i++) {
        struct walsender_message message;
        if (!walsender_read(stream->sender, &message, err)) {
            return false;
        }
        if (message.kind == WALSENDER_DATA) {
            if (!pgoutput_parse(intake->parser, message.data, message.size, err)) {
                return false;
            }
            stream->period_messages++;
            if (++stream->messages >= look_every && !pgoutput_in_transaction(intake->parser)) {
                stream->messages = 0;
                return bulk_is_due(&stream->bulk, intake, &stream->is_behind, err);
            }
        } else if (message.kind == WALSENDER_NOTHING) {
            *drained = true;
        } else if (!pgoutput_in_transaction(intake->parser)) {
            intake_note_progress(intake, message.lsn, message.time_us);
        }
    }
    return true;
}

/* Like read_some, but what arrives soon after a large hand-over is left to gather first. */
static bool gather(struct stream *stream, bool *drained, struct error *err)
{
    if (*drained && stream->is_gathering) {
        stop_wait(-1, clock_ms_until(stream->period_end_us));
    }
    int64_t now_us = clock_monotonic_us();
    if (now_us >= stream->period_end_us) {
        stream->period_end_us = now_us + GATHER_PERIOD_US;
        stream->period_messages = 0;
    }
    lsn_t fed_lsn = stream->intake.fed_lsn;
    bool ok = read_some(stream, drained, err);
    stream->is_gathering =
        stream->intake.fed_lsn != fed_lsn && stream->period_messages >= PROMPT_MESSAGES;
    return ok;
}

/* Keeps the stream from counting as a synchronous standby. */
static bool limit_confirms(struct stream *stream, bool drained, struct error *err)
{
    struct intake *intake = &stream->intake;
    int64_t now_us = clock_monotonic_us();
    if (stream->start_up_us == 0 &&
        (intake->fed_lsn > intake->resumed_lsn || intake->heartbeat_lsn != LSN_NONE)) {
        stream->start_up_us = now_us - stream->opened_us + 1;
    }
    if (stream->advance_due_us == 0 && intake->fed_lsn > intake->resumed_lsn) {
        stream->advance_due_us = now_us + UNCONFIRMED_US + RESTART_SHARE * stream->start_up_us;
    }
    if (now_us >= stream->limit_due_us) {
        lsn_t limit = LSN_NONE;
        if (synchronous_confirm_limit(intake->source, &limit, err) &&
            standby_wait_refresh(&intake->standbys, err)) {
            stream->limit = limit;
            stream->limited_us = now_us;
            walsender_limit_confirms(stream->sender, limit);
        } else if (drained && clock_monotonic_us() - stream->limited_us >= SHUTDOWN_US) {
            return false;
        }
        stream->limit_due_us = now_us + LIMIT_INTERVAL_US;
    }
    stream->must_advance = stream->limit == LSN_NONE && stream->advance_due_us != 0 &&
                           now_us >= stream->advance_due_us &&
                           !pgoutput_in_transaction(intake->parser);
    return true;
}

/* Streams until a chunk is due, or the slot must be moved. After the last chunk it returns at once
 * instead: settling the slot can raise its restart position, and only a new walsender would start
 * from there. */
static bool pump(struct stream *stream, struct error *err)
{
    const struct source_consumer *consumer = stream->intake.consumer;
    bool drained = false;
    int wait_ms = 0;
    if (stream->bulk.is_active) {
        return bulk_is_due(&stream->bulk, &stream->intake, &stream->is_behind, err);
    }
    bool ok =
        stream->has_looked || bulk_is_due(&stream->bulk, &stream->intake, &stream->is_behind, err);
    stream->has_looked = true;
    stream->limit_due_us = stream->advance_due_us = stream->start_up_us = 0;
    stream->opened_us = stream->limited_us = clock_monotonic_us();
    stream->must_advance = false;
    while (ok && !stream->is_behind && !stream->must_advance) {
        ok = gather(stream, &drained, err) && limit_confirms(stream, drained, err) &&
             keep_time(stream, &wait_ms, err) &&
             consumer->idle(consumer->context, walsender_fd(stream->sender), drained ? wait_ms : 0,
                            err);
    }
    return ok;
}

static bool check_publication(const struct pg_source *source, struct error *err)
{
    int64_t count = 0;
    return sql_query_int(source->db, "SELECT count(*) FROM pg_publication WHERE pubname = $1::text",
                         SQL_ARGS(sql_text(source->publication.text)), &count, err) &&
           (count > 0 || walsender_refuse_publication(source, err));
}

/* Takes the slot, streams it for as long as that is best, then reads a chunk if one is due. */
static bool take_turn(struct stream *stream, struct error *err)
{
    struct intake *intake = &stream->intake;
    struct source_slot slot;
    if (!intake_check_slot(intake, &slot, err) || !check_publication(intake->source, err) ||
        !pg_source_release_slot(intake->source, &intake->slot, err)) {
        return false;
    }
    bool replays =
        intake->history.restarted_us != 0 && intake->fed_lsn == intake->consumer->after_lsn;
    intake->resumed_lsn = intake->fed_lsn;
    stream->sender = walsender_open(intake->source, &intake->slot,
                                    replays ? slot.confirmed_lsn : intake->fed_lsn,
                                    slot.confirmed_lsn, intake->consumer, err);
    /* Only now that the slot is ours can nobody else move it. */
    if (!stream->sender || !intake_check_slot(intake, &slot, err) || !pump(stream, err)) {
        walsender_close(stream->sender);
        return false;
    }
    return bulk_settle(intake, stream->sender, err) &&
           (!stream->is_behind || bulk_read(&stream->bulk, intake, err));
}

bool pg_source_stream(struct source *base, const char *name, const struct source_consumer *consumer,
                      struct error *err)
{
    struct stream stream = {0};
    bool ok = intake_begin(&stream.intake, pg_source_of(base), name, consumer, err);
    while (ok) {
        ok = take_turn(&stream, err);
    }
    intake_end(&stream.intake);
    return false;
}
