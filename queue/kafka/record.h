/* The records of a queue's topic, and the state that they add up to. No I/O.
 * docs/internals/formats.md gives the bytes.
 *
 * Kafka cannot make an append conditional, but it puts all records in one order. So a record is a
 * request, and whether it counts follows from the records before it, alike for every reader. A
 * frame that lands after a later producer's claim, after a close, twice or out of turn is void. */
#ifndef QUEUE_KAFKA_RECORD_H
#define QUEUE_KAFKA_RECORD_H

#include "base/buf.h"
#include "base/lsn.h"

#define KAFKA_NAME_SIZE 128
#define KAFKA_HEADER_MAX_SIZE ((size_t)560)

/* A place between two frames. */
struct kafka_mark {
    int64_t sequence; /* Of the frame before it. */
    lsn_t lsn;
    int64_t time_us;
    int64_t bytes; /* Ever appended. */
};

struct kafka_state {
    int64_t id; /* Random. Tells this queue from an earlier one in a topic of the same name. */
    char group[KAFKA_NAME_SIZE];
    char name[KAFKA_NAME_SIZE];
    struct kafka_mark end;
    struct kafka_mark dropped;
    int64_t partial_size; /* What has come of the next frame. */
    int64_t writer_epoch;
    int64_t writer_token; /* Random: by it a claimant knows that the claim in force is its own. */
    int64_t reader_token;
    bool closed;
    bool truncated; /* Records once acknowledged are gone from the end. Only a purge clears it. */
};

/* The numbers are stored. */
enum kafka_request {
    KAFKA_NOTE = 1, /* Changes nothing; written for its anchor. */
    KAFKA_PIECE = 2,
    KAFKA_CLAIM_WRITER = 3,
    KAFKA_CLAIM_READER = 4,
    KAFKA_DROP = 5,
    KAFKA_CLOSE = 6,
    KAFKA_OPEN = 7,
    KAFKA_PURGE = 8,
};

struct kafka_record {
    enum kafka_request request;
    int64_t id;
    int64_t known_offset;   /* Its writer had seen every record below this. */
    int64_t token;          /* Of a claim or a drop; for a piece, the frame's epoch. */
    struct kafka_mark mark; /* Of a drop or a purge. For a piece, `bytes` is the frame's size. */
    int64_t piece_start;
    const char *piece; /* Borrowed. */
    size_t piece_size;
    bool has_state;
    struct kafka_state state; /* As of `known_offset`. */
};

void kafka_record_write(const struct kafka_record *record, struct buf *out);

/* Whether the bytes are ours at all. Others are passed over. */
bool kafka_record_is_ours(const char *bytes, size_t size);

/* Damage is ERROR_INCONSISTENT; an intact record of a newer format is ERROR_INPUT. */
bool kafka_record_read(const char *bytes, size_t size, struct kafka_record *record,
                       struct error *err);

/* An anchor landed just where its writer had read to, so the state in it is the true one, and
 * reading can begin there. */
static inline bool kafka_record_is_anchor(const struct kafka_record *record, int64_t offset)
{
    return record->has_state && record->known_offset == offset;
}

/* Takes in the record at `offset`. False if it is void. */
bool kafka_state_apply(struct kafka_state *state, const struct kafka_record *record,
                       int64_t offset);

/* Whether `later` can have come of `state`, by way of records that were not read. */
bool kafka_state_leads_to(const struct kafka_state *state, const struct kafka_state *later);

#endif
