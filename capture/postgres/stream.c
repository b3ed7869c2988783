/* A keepalive says that the server has sent every transaction that ends at or below its position.
 * It becomes a heartbeat unless it arrives inside a transaction, or lies below what has been fed,
 * as it does while the server works its way up from the slot to where we asked it to start.
 *
 * Heartbeats are at least heartbeat_ms apart. The server sends a keepalive for every flush of its
 * log, and a target on the same server flushes for every heartbeat: the two would never rest. No
 * queue waits for this while the group's tables are busy, as every slot sees all their commits. */
#include "capture/postgres/stream.h"

#include "base/clock.h"
#include "base/mem.h"
#include "capture/postgres/catalog.h"
#include "capture/postgres/history.h"
#include "capture/postgres/pgoutput.h"
#include "capture/postgres/slots.h"
#include "capture/postgres/walsender.h"

enum {
    MESSAGES_PER_TURN = 4096,
    LONGEST_WAIT_MS = 1000, /* So that a change of heartbeat_ms is soon taken up. */
};

struct stream {
    struct pg_source *source;
    const struct source_feed *feed;
    struct walsender *sender;
    struct pgoutput *parser;
    struct history history;

    lsn_t fed_lsn;
    bool has_changes;    /* The open transaction has. */
    lsn_t heartbeat_lsn; /* The next one to feed; LSN_NONE if there is none. */
    int64_t heartbeat_time_us;
    int64_t beat_at_us; /* When the last was fed. */
    int64_t asked_at_us;
};

static bool spell_type(void *context, uint32_t oid, int32_t modifier, char **name,
                       struct error *err)
{
    const struct stream *stream = context;
    struct sql_rows *rows =
        sql_query(stream->source->db, "SELECT " PG_TYPE_NAME("$1::int8::oid", "$2::int8::int4"),
                  SQL_ARGS(sql_int(oid), sql_int(modifier)), err);
    *name = rows && sql_rows_next(rows) ? mem_strdup(sql_rows_text(rows, 0)) : NULL;
    sql_rows_free(rows);
    return rows != NULL;
}

static void note_progress(struct stream *stream, lsn_t lsn, int64_t time_us)
{
    if (lsn >= stream->fed_lsn && lsn >= stream->heartbeat_lsn) {
        stream->heartbeat_lsn = lsn;
        stream->heartbeat_time_us = time_us;
    }
}

static bool feed_commit(struct stream *stream, lsn_t lsn, int64_t time_us, struct error *err)
{
    stream->fed_lsn = lsn;
    stream->has_changes = false;
    stream->heartbeat_lsn = LSN_NONE;
    return stream->feed->sink.commit(stream->feed->sink.context, lsn, time_us, err);
}

static bool take_change(void *context, const struct change *change, struct error *err)
{
    struct stream *stream = context;
    /* Only history_check_commit has a use for a transaction that the queues already hold. */
    if (pgoutput_commit_start(stream->parser) < stream->feed->after_lsn) {
        return true;
    }
    stream->has_changes = true;
    return stream->feed->sink.change(stream->feed->sink.context, change, err);
}

static bool take_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct stream *stream = context;
    if (!history_check_commit(&stream->history, pgoutput_commit_start(stream->parser), time_us,
                              err)) {
        return false;
    }
    /* Before version 15 the server also sends the transactions that touch none of our tables. */
    if (!stream->has_changes) {
        note_progress(stream, lsn, time_us);
        return true;
    }
    if (lsn <= stream->fed_lsn) {
        return error_set(err, ERROR_FAILED,
                         "the source sent the transaction at LSN %" PRI_LSN " after LSN %" PRI_LSN,
                         lsn, stream->fed_lsn);
    }
    return feed_commit(stream, lsn, time_us, err);
}

/* Does what is due, and says how long it is until the next thing will be. */
static bool keep_time(struct stream *stream, int *wait_ms, struct error *err)
{
    int64_t now_us = clock_monotonic_us();
    int64_t interval_us = stream->feed->heartbeat_ms(stream->feed->context) * US_PER_MS;
    if (now_us >= stream->asked_at_us + interval_us) {
        stream->asked_at_us = now_us;
        if (!walsender_ask(stream->sender, err)) {
            return false;
        }
    }
    int64_t next_us = stream->asked_at_us + interval_us;
    if (stream->heartbeat_lsn != LSN_NONE && !pgoutput_in_transaction(stream->parser)) {
        int64_t due_us = stream->beat_at_us + interval_us;
        if (now_us < due_us) {
            next_us = due_us < next_us ? due_us : next_us;
        } else {
            /* One that repeats an LSN causes no write, and need not delay the next. */
            stream->beat_at_us = stream->heartbeat_lsn > stream->fed_lsn ? now_us : 0;
            if (!feed_commit(stream, stream->heartbeat_lsn, stream->heartbeat_time_us, err)) {
                return false;
            }
        }
    }
    int left_ms = clock_ms_until(next_us);
    *wait_ms = left_ms < LONGEST_WAIT_MS ? left_ms : LONGEST_WAIT_MS;
    return true;
}

/* Reads until no input is waiting, or the feed is due a turn. */
static bool read_some(struct stream *stream, bool *drained, struct error *err)
{
    *drained = false;
    for (int i = 0; i < MESSAGES_PER_TURN && !*drained; i++) {
        struct walsender_message message;
        if (!walsender_read(stream->sender, &message, err)) {
            return false;
        }
        if (message.kind == WALSENDER_DATA) {
            if (!pgoutput_parse(stream->parser, message.data, message.size, err)) {
                return false;
            }
        } else if (message.kind == WALSENDER_NOTHING) {
            *drained = true;
        } else if (!pgoutput_in_transaction(stream->parser)) {
            note_progress(stream, message.lsn, message.time_us);
        }
    }
    return true;
}

static void pump(struct stream *stream, struct error *err)
{
    const struct source_feed *feed = stream->feed;
    bool drained = false;
    int wait_ms = 0;
    while (read_some(stream, &drained, err) && keep_time(stream, &wait_ms, err) &&
           feed->idle(feed->context, walsender_fd(stream->sender), drained ? wait_ms : 0, err)) {
    }
}

static bool advise_load(const struct pg_source *source, struct error *err)
{
    return error_hint(err, "copy the tables again: lockstep load %s --truncate", source->group);
}

/* Asked to start below the slot, the server would skip ahead without a word. */
static bool check_slot(struct stream *stream, const char *name, struct source_slot *slot,
                       struct error *err)
{
    struct pg_source *source = stream->source;
    if (!pg_source_read_slot(&source->base, name, slot, err)) {
        return false;
    }
    struct pg_source_name own = pg_source_slot_name(source, name);
    if (!slot->exists) {
        error_record(err, ERROR_INCONSISTENT,
                     "slot %s is lost: it was dropped, or the source has removed log that it needs",
                     own.text);
        return advise_load(source, err);
    }
    if (slot->confirmed_lsn > stream->fed_lsn) {
        error_record(err, ERROR_INCONSISTENT,
                     "slot %s has moved to LSN %" PRI_LSN ", past the queues at LSN %" PRI_LSN
                     ", and the changes between are lost",
                     own.text, slot->confirmed_lsn, stream->fed_lsn);
        return advise_load(source, err);
    }
    return true;
}

static bool check_publication(const struct pg_source *source, struct error *err)
{
    int64_t count = 0;
    return sql_query_int(source->db, "SELECT count(*) FROM pg_publication WHERE pubname = $1::text",
                         SQL_ARGS(sql_text(source->publication.text)), &count, err) &&
           (count > 0 || walsender_refuse_publication(source, err));
}

bool pg_source_stream(struct source *base, const char *name, const struct source_feed *feed,
                      struct error *err)
{
    struct pg_source *source = pg_source_of(base);
    struct stream stream = {.source = source, .feed = feed, .fed_lsn = feed->after_lsn};
    struct pg_source_name own = pg_source_slot_name(source, name);
    struct source_slot slot;
    if (!history_read(source, feed, &stream.history, err) ||
        !check_slot(&stream, name, &slot, err) || !check_publication(source, err) ||
        !pg_source_release_slot(source, &own, err)) {
        return false;
    }
    lsn_t start_lsn = stream.history.restarted_us != 0 ? slot.confirmed_lsn : feed->after_lsn;
    stream.sender = walsender_open(source, &own, start_lsn, slot.confirmed_lsn, feed, err);
    /* Only now that the slot is ours can nobody else move it. */
    if (stream.sender && check_slot(&stream, name, &slot, err)) {
        struct change_sink sink = {&stream, take_change, take_commit};
        struct pgoutput_types types = {&stream, spell_type};
        stream.parser = pgoutput_new(&sink, feed->tables, &types);
        pump(&stream, err);
    }
    pgoutput_free(stream.parser);
    walsender_close(stream.sender);
    return false;
}
