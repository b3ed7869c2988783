#include "sources/postgres/walsender.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/mem.h"
#include "base/text.h"
#include "sources/postgres/promotion.h"
#include "sources/postgres/protocol.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    REPORT_EVERY_MS = 500,
    DEFAULT_TIMEOUT_MS = 60000,
    BLOCKED_AFTER_MS = 3000,
};

struct walsender {
    const struct pg_source *source;
    const struct source_consumer *consumer;
    struct sql *db;
    lsn_t confirmed_lsn;
    int timeout_ms; /* The server's wal_sender_timeout. */
    /* Copies of the sockets, since libpq closes its own as soon as it sees one fail. */
    int stream_fd;
    int ordinary_fd;
    int stop_fd;
    pthread_t reporter;
    bool has_reporter;

    char *held;          /* The last message read. */
    int64_t asked_at_us; /* Of the oldest unanswered question; 0 if there is none. */

    pthread_mutex_t mutex; /* Guards the PGconn, and what follows. */
    lsn_t received_lsn;
    lsn_t confirm_limit;
    bool has_read; /* Since the reporter last looked. */
    bool skipped_publication;
};

bool walsender_refuse_publication(const struct pg_source *source, struct error *err)
{
    error_record(err, ERROR_INCONSISTENT,
                 "publication %s was dropped at the source, so changes may be missing",
                 source->publication.text);
    return error_hint(err, "compare and repair the target with: lockstep verify %s --repair",
                      source->group);
}

bool walsender_skips_publication(const struct pg_source *source, const PGresult *notice)
{
    const char *function = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    return text_equal(function, "LoadPublications") ||
           (message && strstr(message, source->publication.text) &&
            text_equal(PQresultErrorField(notice, PG_DIAG_SQLSTATE), "55000"));
}

static void take_notice(void *context, const PGresult *notice)
{
    struct walsender *sender = context;
    sender->skipped_publication |= walsender_skips_publication(sender->source, notice);
}

/* The mutex is held. */
static bool send_status(struct walsender *sender, lsn_t flushed_lsn, bool ask)
{
    uint64_t fields[] = {
        htobe64((uint64_t)(flushed_lsn != LSN_NONE ? flushed_lsn : sender->received_lsn)),
        htobe64((uint64_t)flushed_lsn),
        htobe64((uint64_t)flushed_lsn),
        htobe64((uint64_t)(clock_wall_us() - PROTOCOL_EPOCH_US)),
    };
    char status[sizeof fields + 2] = {'r'};
    memcpy(&status[1], fields, sizeof fields);
    status[sizeof status - 1] = (char)ask;
    PGconn *conn = postgres_handle(sender->db);
    return PQputCopyData(conn, status, sizeof status) >= 0 && PQflush(conn) >= 0 &&
           (flushed_lsn <= sender->confirmed_lsn || CRASH_POINT("capture.confirmed"));
}

/* The mutex is held, or the reporter has ended. */
static lsn_t confirmable_lsn(const struct walsender *sender)
{
    lsn_t durable =
        lsn_min(sender->consumer->durable_lsn(sender->consumer->context), sender->confirm_limit);
    return durable >= sender->confirmed_lsn ? durable : LSN_NONE;
}

/* A server that is shutting down waits until all it has sent is confirmed, or, by a client that
 * confirms nothing, received. So it need not wait for our queues. The mutex is held. */
static bool answer(struct walsender *sender)
{
    lsn_t lsn = confirmable_lsn(sender);
    return send_status(sender, lsn >= sender->received_lsn ? lsn : LSN_NONE, false);
}

/* A shutdown ends the ordinary sessions first, then waits for the stream to be read. While the
 * reader is blocked our reports would keep it waiting for ever. */
static void hang_up_on_shutdown(const struct walsender *sender)
{
    struct pollfd ordinary = {.fd = sender->ordinary_fd, .events = POLLRDHUP};
    if (poll(&ordinary, 1, 0) > 0) {
        (void)shutdown(sender->stream_fd, SHUT_RDWR);
    }
}

static void *report(void *context)
{
    struct walsender *sender = context;
    int quarter_ms = sender->timeout_ms / 4 + 1;
    int every_ms = quarter_ms < REPORT_EVERY_MS ? quarter_ms : REPORT_EVERY_MS;
    int blocked_ms = 0;
    struct pollfd stop = {.fd = sender->stop_fd, .events = POLLIN};
    while (poll(&stop, 1, every_ms) <= 0) {
        pthread_mutex_lock(&sender->mutex);
        /* The reader meets the same failure, and reports it. */
        bool sent = send_status(sender, confirmable_lsn(sender), false);
        blocked_ms = sender->has_read ? 0 : blocked_ms + every_ms;
        sender->has_read = false;
        pthread_mutex_unlock(&sender->mutex);
        if (!sent) {
            break;
        }
        if (blocked_ms >= BLOCKED_AFTER_MS) {
            blocked_ms = BLOCKED_AFTER_MS;
            hang_up_on_shutdown(sender);
        }
    }
    return NULL;
}

/* A server that is busy decoding reads our questions only once in half its timeout, and never if it
 * has none. It must have one, for its silence to mean anything. */
static bool settle_timeout(struct walsender *sender, struct error *err)
{
    int64_t timeout_ms = 0;
    if (!sql_query_int(sender->source->db,
                       "SELECT setting::int8 FROM pg_settings WHERE name = 'wal_sender_timeout'",
                       NULL, &timeout_ms, err)) {
        return false;
    }
    sender->timeout_ms = timeout_ms > 0 ? (int)timeout_ms : DEFAULT_TIMEOUT_MS;
    char *settings = mem_format("SET wal_sender_timeout = %d; SET client_min_messages = warning",
                                sender->timeout_ms);
    bool ok = sql_script(sender->db, settings, err);
    free(settings);
    return ok;
}

static bool start_copy(struct walsender *sender, const char *slot, lsn_t lsn, struct error *err)
{
    PGconn *conn = postgres_handle(sender->db);
    PQsetNoticeReceiver(conn, take_notice, sender);
    char *command =
        mem_format("START_REPLICATION SLOT %s LOGICAL %" PRIX32 "/%" PRIX32
                   " (proto_version '1', publication_names '%s')",
                   slot, (uint32_t)(lsn >> 32), (uint32_t)lsn, sender->source->publication.text);
    PGresult *result = postgres_exec(sender->db, command);
    free(command);
    bool ok = PQresultStatus(result) == PGRES_COPY_BOTH || postgres_fail(sender->db, result, err);
    PQclear(result);
    return ok;
}

static bool start_reporter(struct walsender *sender, struct error *err)
{
    sender->stream_fd = fcntl(PQsocket(postgres_handle(sender->db)), F_DUPFD_CLOEXEC, 0);
    sender->ordinary_fd = fcntl(PQsocket(postgres_handle(sender->source->db)), F_DUPFD_CLOEXEC, 0);
    sender->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (sender->stream_fd < 0 || sender->ordinary_fd < 0 || sender->stop_fd < 0) {
        return error_errno(err, "cannot watch the connection to the source");
    }
    sender->has_reporter = pthread_create(&sender->reporter, NULL, report, sender) == 0;
    return sender->has_reporter || error_set(err, ERROR_UNAVAILABLE, "cannot start a thread");
}

struct walsender *walsender_open(struct pg_source *source, const struct pg_source_name *slot,
                                 lsn_t after_lsn, lsn_t confirmed_lsn,
                                 const struct source_consumer *consumer, struct error *err)
{
    struct walsender *sender = mem_alloc(sizeof *sender);
    *sender = (struct walsender){.source = source,
                                 .consumer = consumer,
                                 .confirmed_lsn = confirmed_lsn,
                                 .stream_fd = -1,
                                 .ordinary_fd = -1,
                                 .stop_fd = -1};
    pthread_mutex_init(&sender->mutex, NULL);
    sender->db = pg_source_connect(source, true, err);
    if (!sender->db || !settle_timeout(sender, err) ||
        !promotion_mark_slots(source, sender->db, err) ||
        !start_copy(sender, slot->text, after_lsn, err) || !start_reporter(sender, err)) {
        error_record_context(err, "slot %s", slot->text);
        walsender_close(sender);
        return NULL;
    }
    return sender;
}

void walsender_close(struct walsender *sender)
{
    if (!sender) {
        return;
    }
    if (sender->has_reporter) {
        (void)eventfd_write(sender->stop_fd, 1);
        pthread_join(sender->reporter, NULL);
        (void)send_status(sender, confirmable_lsn(sender), false);
    }
    int fds[] = {sender->stream_fd, sender->ordinary_fd, sender->stop_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i] >= 0) {
            close(fds[i]);
        }
    }
    PQfreemem(sender->held);
    sql_close(sender->db);
    pthread_mutex_destroy(&sender->mutex);
    free(sender);
}

int walsender_fd(const struct walsender *sender)
{
    return sender->stream_fd;
}

static bool fail_connection(struct walsender *sender, struct error *err)
{
    (void)postgres_fail(sender->db, NULL, err);
    err->kind = ERROR_UNAVAILABLE;
    return false;
}

/* The server has left COPY mode, with an error or to shut down. */
static bool fail_ended(struct walsender *sender, struct error *err)
{
    PGconn *conn = postgres_handle(sender->db);
    PGresult *result = PQisBusy(conn) ? NULL : PQgetResult(conn);
    if (result && PQresultStatus(result) == PGRES_FATAL_ERROR) {
        (void)postgres_fail(sender->db, result, err);
        if (text_equal(postgres_sqlstate(sender->db), "42704") &&
            strstr(PQresultErrorMessage(result), sender->source->publication.text)) {
            (void)walsender_refuse_publication(sender->source, err);
        }
    } else {
        error_record(err, ERROR_UNAVAILABLE, "%s: the server has ended the stream",
                     sql_name(sender->db));
    }
    PQclear(result);
    return false;
}

static bool check_silence(const struct walsender *sender, struct error *err)
{
    int connect_ms = sender->source->timeout_ms;
    int limit_ms = sender->timeout_ms > connect_ms ? sender->timeout_ms : connect_ms;
    if (sender->asked_at_us == 0 ||
        clock_ms_until(sender->asked_at_us + limit_ms * US_PER_MS) > 0) {
        return true;
    }
    return error_set(err, ERROR_UNAVAILABLE, "%s: the server has not answered for %d ms",
                     sql_name(sender->db), limit_ms);
}

static bool unwrap(struct walsender *sender, size_t size, struct walsender_message *message,
                   struct error *err)
{
    struct wire in = {.at = sender->held, .left = size};
    uint8_t tag = wire_byte(&in);
    if (tag == 'w') {
        (void)protocol_lsn(&in); /* Where the data starts. */
    }
    message->kind = tag == 'w' ? WALSENDER_DATA : WALSENDER_KEEPALIVE;
    message->lsn = protocol_lsn(&in);
    message->time_us = protocol_time_us(&in);
    bool wants_answer = tag == 'k' && wire_byte(&in) != 0;
    message->data = in.at;
    message->size = in.left;
    if (in.failed || (tag != 'w' && tag != 'k')) {
        return error_set(err, ERROR_FAILED, "%s: the server sent a malformed replication message",
                         sql_name(sender->db));
    }
    sender->received_lsn = lsn_max(sender->received_lsn, message->lsn);
    return !wants_answer || answer(sender) || fail_connection(sender, err);
}

/* The socket is read only when libpq has no whole message left, which bounds its buffer. */
static bool read_locked(struct walsender *sender, struct walsender_message *message,
                        struct error *err)
{
    PGconn *conn = postgres_handle(sender->db);
    int size = PQgetCopyData(conn, &sender->held, 1);
    if (size == 0) {
        /* Part of a large value is as good as an answer. */
        struct pollfd input = {.fd = sender->stream_fd, .events = POLLIN};
        if (sender->asked_at_us != 0 && poll(&input, 1, 0) > 0) {
            sender->asked_at_us = 0;
        }
        size = PQconsumeInput(conn) ? PQgetCopyData(conn, &sender->held, 1) : -2;
    }
    if (sender->skipped_publication) {
        return walsender_refuse_publication(sender->source, err);
    }
    if (size < 0) {
        return size == -1 ? fail_ended(sender, err) : fail_connection(sender, err);
    }
    if (size == 0) {
        message->kind = WALSENDER_NOTHING;
        return check_silence(sender, err);
    }
    sender->asked_at_us = 0;
    return unwrap(sender, (size_t)size, message, err);
}

bool walsender_read(struct walsender *sender, struct walsender_message *message, struct error *err)
{
    PQfreemem(sender->held);
    sender->held = NULL;
    pthread_mutex_lock(&sender->mutex);
    sender->has_read = true;
    bool ok = read_locked(sender, message, err);
    pthread_mutex_unlock(&sender->mutex);
    return ok;
}

static bool tell(struct walsender *sender, bool ask, struct error *err)
{
    pthread_mutex_lock(&sender->mutex);
    bool ok = send_status(sender, confirmable_lsn(sender), ask) || fail_connection(sender, err);
    pthread_mutex_unlock(&sender->mutex);
    return ok;
}

void walsender_limit_confirms(struct walsender *sender, lsn_t limit)
{
    pthread_mutex_lock(&sender->mutex);
    sender->confirm_limit = limit;
    pthread_mutex_unlock(&sender->mutex);
}

bool walsender_confirm(struct walsender *sender, struct error *err)
{
    return tell(sender, false, err);
}

bool walsender_ask(struct walsender *sender, struct error *err)
{
    if (sender->asked_at_us == 0) {
        sender->asked_at_us = clock_monotonic_us();
    }
    return tell(sender, true, err);
}
