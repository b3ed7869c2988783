/* The integers, strings and times of PostgreSQL's replication protocol. */
#ifndef SOURCES_POSTGRES_PROTOCOL_H
#define SOURCES_POSTGRES_PROTOCOL_H

#include "base/lsn.h"
#include "message/wire.h"

#define PROTOCOL_EPOCH_US INT64_C(946684800000000) /* PostgreSQL counts from the year 2000. */

static inline uint16_t protocol_uint16(struct wire *in)
{
    uint16_t stored = 0;
    const char *bytes = wire_take(in, sizeof stored);
    if (bytes) {
        memcpy(&stored, bytes, sizeof stored);
    }
    return be16toh(stored);
}

static inline uint32_t protocol_uint32(struct wire *in)
{
    uint32_t stored = 0;
    const char *bytes = wire_take(in, sizeof stored);
    if (bytes) {
        memcpy(&stored, bytes, sizeof stored);
    }
    return be32toh(stored);
}

static inline uint64_t protocol_uint64(struct wire *in)
{
    uint64_t high = protocol_uint32(in);
    return high << 32 | protocol_uint32(in);
}

static inline lsn_t protocol_lsn(struct wire *in)
{
    uint64_t lsn = protocol_uint64(in);
    if (lsn > LSN_MAX) {
        wire_fail(in);
        return LSN_NONE;
    }
    return (lsn_t)lsn;
}

/* Since 1970. */
static inline int64_t protocol_time_us(struct wire *in)
{
    return (int64_t)(protocol_uint64(in) + (uint64_t)PROTOCOL_EPOCH_US);
}

/* Borrowed from the message; "" once reading has failed. */
static inline const char *protocol_string(struct wire *in)
{
    const char *end = in->left > 0 ? memchr(in->at, '\0', in->left) : NULL;
    if (!end) {
        wire_fail(in);
        return "";
    }
    const char *text = in->at;
    (void)wire_take(in, (size_t)(end - text) + 1);
    return text;
}

/* Whether the message was read to its last byte, and no further. */
static inline bool protocol_ended(const struct wire *in)
{
    return !in->failed && in->left == 0;
}

#endif
