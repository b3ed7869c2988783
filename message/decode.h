/* Reads transactions and changes out of frames, copying no value. Any bytes are safe to pass. */
#ifndef MESSAGE_DECODE_H
#define MESSAGE_DECODE_H

#include "base/arena.h"
#include "message/change.h"
#include "message/frame.h"

/* A transaction whose changes are still encoded. It borrows from its set. */
struct transaction {
    lsn_t lsn;
    int64_t time_us;
    size_t change_count;
    const char *data;
    size_t size;
};

/* Whole transactions in memory, in LSN order, with their tables. Never changed once made, so
 * threads can share it. */
struct transaction_set {
    const struct transaction *transactions;
    size_t transaction_count;
    int64_t put_time_us;
    size_t memory; /* Bytes that it keeps allocated. */
    struct transaction_set_contents *contents;
};

/* From one FRAME_WHOLE, or from every frame of a span. Takes the frames, even when it fails. */
struct transaction_set *transaction_set_new(struct frame *const *frames, size_t count,
                                            struct table_set *tables, struct error *err);
void transaction_set_free(struct transaction_set *set);

/* Fills `changes`, which has room for the transaction's. Value arrays come from `arena`. */
bool transaction_set_decode(const struct transaction_set *set,
                            const struct transaction *transaction, struct arena *arena,
                            struct change *changes, struct error *err);

/* Calls `visit`, unless it is NULL, with the LSN and time of each transaction that commits in the
 * frame, of any kind. Allocates nothing. Fails unless the LSNs rise and agree with the header. */
bool frame_each_commit(const struct frame *frame,
                       void (*visit)(void *context, lsn_t lsn, int64_t time_us), void *context,
                       struct error *err);

/* Reads a span of any length a frame at a time, keeping only an unfinished change between them. */
struct span_decoder;

struct span_decoder *span_decoder_new(struct table_set *tables);
void span_decoder_free(struct span_decoder *decoder);

/* Takes the span's next frame and gives the changes that it completes, perhaps none. They are
 * valid until the next call, and do not borrow from `frame`. FRAME_FIRST starts afresh. */
bool span_decoder_next(struct span_decoder *decoder, const struct frame *frame,
                       const struct change **changes, size_t *count, struct error *err);

#endif
