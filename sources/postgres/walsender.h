/* A replication connection that streams one slot, and keeps the server informed.
 *
 * A thread of its own confirms the consumer's durable LSN, so the server goes on hearing from us
 * while the reader is blocked on a full queue. One thread calls the functions below. */
#ifndef SOURCES_POSTGRES_WALSENDER_H
#define SOURCES_POSTGRES_WALSENDER_H

#include "sources/postgres/connection.h"

struct walsender;

enum walsender_kind {
    WALSENDER_NOTHING, /* No whole message is waiting. */
    WALSENDER_DATA,
    WALSENDER_KEEPALIVE,
};

struct walsender_message {
    enum walsender_kind kind;
    const char *data; /* Of pgoutput; valid until the next read. */
    size_t size;
    lsn_t lsn; /* How far the server has decoded. Meaningful in a keepalive. */
    int64_t time_us;
};

/* Starts to stream the transactions that end above `after_lsn`, or above the slot's confirmed
 * position if that is higher. Never confirms less than `confirmed_lsn`: some versions would move
 * the slot back. */
struct walsender *walsender_open(struct pg_source *source, const struct pg_source_name *slot,
                                 lsn_t after_lsn, lsn_t confirmed_lsn,
                                 const struct source_consumer *consumer, struct error *err);
void walsender_close(struct walsender *sender);

/* Never waits. A server that has left a question unanswered for too long is ERROR_UNAVAILABLE. */
bool walsender_read(struct walsender *sender, struct walsender_message *message, struct error *err);

/* Readable when there is more to read. */
int walsender_fd(const struct walsender *sender);

/* Nothing above `limit` is confirmed from now on. It starts as LSN_NONE; see synchronous.h. */
void walsender_limit_confirms(struct walsender *sender, lsn_t limit);

/* Confirms the consumer's durable LSN now. */
bool walsender_confirm(struct walsender *sender, struct error *err);

/* Asks the server for a keepalive. */
bool walsender_ask(struct walsender *sender, struct error *err);

/* Whether it is the warning with which version 18 leaves out every change, where earlier versions
 * fail for a missing publication. */
bool walsender_skips_publication(const struct pg_source *source, const PGresult *notice);

/* Sets the error for a publication that is gone, or was for a while. False. */
bool walsender_refuse_publication(const struct pg_source *source, struct error *err);

#endif
