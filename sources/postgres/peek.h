/* One chunk of a slot, read through a query on a connection of its own. The server sends a query's
 * rows in large writes, where a walsender makes one for each message.
 *
 * It decodes the whole chunk before it sends any, and has the slot only meanwhile. Peeking confirms
 * nothing, so the chunk starts at the slot's confirmed position, wherever that is by then. */
#ifndef SOURCES_POSTGRES_PEEK_H
#define SOURCES_POSTGRES_PEEK_H

#include "sources/postgres/connection.h"

struct peek;

/* A chunk ends at whichever comes first, but never inside a transaction. */
struct peek_limits {
    lsn_t lsn;
    int32_t messages;
};

enum peek_kind {
    PEEK_NOTHING, /* No whole message is waiting. */
    PEEK_DATA,
    PEEK_END,
};

struct peek_message {
    enum peek_kind kind;
    const char *data; /* Of pgoutput; valid until the next read. */
    size_t size;
};

struct peek *peek_open(const struct pg_source *source, const struct pg_source_name *slot,
                       struct peek_limits limits, struct error *err);

/* Also stops the server, if it is still at work. */
void peek_close(struct peek *peek);

/* Never waits. */
bool peek_read(struct peek *peek, struct peek_message *message, struct error *err);

/* Readable when there is more to read. */
int peek_fd(const struct peek *peek);

#endif
