#include "sources/postgres/peek.h"

#include "base/mem.h"
#include "sources/postgres/protocol.h"
#include "sources/postgres/walsender.h"

#include <stdlib.h>

enum {
    COPY_TRAILER = 0xFFFF, /* In place of a row's count of columns. */
};

static const char copy_signature[] = "PGCOPY\n\377\r\n"; /* Its NUL is part of it. */

/* The query holds back vacuum and keeps a temporary file for as long as it lasts. So the server is
 * told to hang up on a reader that stops, as one does behind a full queue. */
static const char settings[] =
    "SET client_min_messages = warning;"
    "SELECT set_config('tcp_user_timeout', coalesce(nullif(setting, '0'), '60000'), false)"
    " FROM pg_settings WHERE name = 'wal_sender_timeout'";

enum phase {
    PHASE_ASKED,
    PHASE_HEADER,
    PHASE_ROWS,
    PHASE_RESULT, /* The rows have ended, perhaps with an error. */
    PHASE_ENDED,
};

struct peek {
    const struct pg_source *source;
    struct sql *db;
    PGconn *conn;
    enum phase phase;
    bool is_decoding;
    bool skipped_publication;
    char *held; /* The last message read. */
};

static void take_notice(void *context, const PGresult *notice)
{
    struct peek *peek = context;
    peek->skipped_publication |= walsender_skips_publication(peek->source, notice);
}

static bool ask(struct peek *peek, const char *slot, struct peek_limits limits, struct error *err)
{
    char *query =
        mem_format("COPY (SELECT data FROM pg_logical_slot_peek_binary_changes('%s', '%" PRIX32
                   "/%" PRIX32 "', %" PRId32
                   ", 'proto_version', '1', 'publication_names', '%s')) TO STDOUT (FORMAT binary)",
                   slot, (uint32_t)(limits.lsn >> 32), (uint32_t)limits.lsn, limits.messages,
                   peek->source->publication.text);
    peek->is_decoding = PQsendQuery(peek->conn, query) == 1;
    free(query);
    return peek->is_decoding || postgres_fail(peek->db, NULL, err);
}

struct peek *peek_open(const struct pg_source *source, const struct pg_source_name *slot,
                       struct peek_limits limits, struct error *err)
{
    struct sql *db = pg_source_connect(source, false, err);
    if (!db) {
        return NULL;
    }
    struct peek *peek = mem_alloc(sizeof *peek);
    *peek = (struct peek){.source = source, .db = db, .conn = postgres_handle(db)};
    PQsetNoticeReceiver(peek->conn, take_notice, peek);
    if (!sql_script(db, settings, err) || !ask(peek, slot->text, limits, err)) {
        peek_close(peek);
        return NULL;
    }
    return peek;
}

/* A server notices a closed connection only when it writes, and would keep the slot until then. If
 * this fails, the next user of the slot does the same. */
static void end_decoding(const struct peek *peek)
{
    struct error ignored;
    (void)sql_exec(peek->source->db,
                   "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1::int8"
                   " AND application_name = current_setting('application_name')",
                   SQL_ARGS(sql_int(postgres_backend_pid(peek->db))), &ignored);
}

void peek_close(struct peek *peek)
{
    if (!peek) {
        return;
    }
    if (peek->is_decoding && PQstatus(peek->conn) == CONNECTION_OK) {
        end_decoding(peek);
    }
    PQfreemem(peek->held);
    sql_close(peek->db);
    free(peek);
}

int peek_fd(const struct peek *peek)
{
    return PQsocket(peek->conn);
}

static bool take_result(struct peek *peek, ExecStatusType expected, enum phase next,
                        struct error *err)
{
    if (PQisBusy(peek->conn)) {
        return true;
    }
    PGresult *result = PQgetResult(peek->conn);
    bool ok = PQresultStatus(result) == expected || postgres_fail(peek->db, result, err);
    PQclear(result);
    peek->phase = next;
    return ok;
}

/* The server sends a row in each message. The header shares the first. */
static bool unwrap(struct peek *peek, size_t size, struct peek_message *message, struct error *err)
{
    struct wire in = {.at = peek->held, .left = size};
    if (peek->phase == PHASE_HEADER) {
        const char *signature = wire_take(&in, sizeof copy_signature);
        if (!signature || memcmp(signature, copy_signature, sizeof copy_signature) != 0) {
            wire_fail(&in);
        }
        (void)protocol_uint32(&in);                 /* Flags. */
        (void)wire_take(&in, protocol_uint32(&in)); /* Extensions. */
        peek->phase = PHASE_ROWS;
    }
    if (protocol_uint16(&in) != COPY_TRAILER) {
        message->kind = PEEK_DATA;
        message->size = protocol_uint32(&in);
        message->data = wire_take(&in, message->size);
    }
    return protocol_ended(&in) ||
           error_set(err, ERROR_FAILED, "%s: the server sent a malformed row", sql_name(peek->db));
}

/* Goes as far as what libpq has already read allows. */
static bool take_buffered(struct peek *peek, struct peek_message *message, struct error *err)
{
    if (peek->phase == PHASE_ASKED && !take_result(peek, PGRES_COPY_OUT, PHASE_HEADER, err)) {
        return false;
    }
    while (message->kind == PEEK_NOTHING &&
           (peek->phase == PHASE_HEADER || peek->phase == PHASE_ROWS)) {
        PQfreemem(peek->held);
        peek->held = NULL;
        int size = PQgetCopyData(peek->conn, &peek->held, 1);
        if (size == 0) {
            return true;
        }
        peek->is_decoding = false;
        if (size == -1) {
            peek->phase = PHASE_RESULT;
        } else if (size < 0) {
            return postgres_fail(peek->db, NULL, err);
        } else if (!unwrap(peek, (size_t)size, message, err)) {
            return false;
        }
    }
    if (peek->phase == PHASE_RESULT && !take_result(peek, PGRES_COMMAND_OK, PHASE_ENDED, err)) {
        return false;
    }
    if (peek->phase == PHASE_ENDED) {
        message->kind = PEEK_END;
    }
    return true;
}

/* The socket is read only when libpq has no whole message left, which bounds its buffer. */
bool peek_read(struct peek *peek, struct peek_message *message, struct error *err)
{
    message->kind = PEEK_NOTHING;
    bool ok = take_buffered(peek, message, err);
    if (ok && message->kind == PEEK_NOTHING) {
        ok = postgres_consume(peek->db) ? take_buffered(peek, message, err)
                                        : postgres_fail(peek->db, NULL, err);
    }
    return peek->skipped_publication ? walsender_refuse_publication(peek->source, err) : ok;
}
