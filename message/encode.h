/* Packs one queue's transactions into frames. No I/O, and nothing here can fail.
 *
 * Transactions share a frame until the next one does not fit. One that fits no frame becomes a
 * span, whose parts are handed out as they fill, so memory does not grow with its length. */
#ifndef MESSAGE_ENCODE_H
#define MESSAGE_ENCODE_H

#include "message/change.h"
#include "message/frame.h"

struct encoder;

struct encoder_options {
    /* Where the queue stands. */
    int64_t epoch;
    int64_t next_sequence;
    lsn_t through_lsn;
    int64_t through_time_us;

    size_t frame_limit; /* Above FRAME_HEADER_SIZE, and at most FRAME_MAX_SIZE. */
    /* Takes each frame as it is sealed, in order. */
    void (*emit)(void *context, struct frame *frame);
    void *context;
};

struct encoder *encoder_new(const struct encoder_options *options);

/* Whatever has not been sealed is dropped. */
void encoder_free(struct encoder *encoder);

/* Adds to the open transaction. Tables come from one set. */
void encoder_change(struct encoder *encoder, const struct change *change);

/* Makes the open transaction a barrier. Give it a change too. */
void encoder_barrier(struct encoder *encoder, enum barrier_part part);

/* Moves the changes of the open transaction to that of another encoder. False, changing nothing, if
 * some have been handed out already. */
bool encoder_hand_over(struct encoder *encoder, struct encoder *to);

/* Ends the open transaction at an LSN above encoder_lsn. With no change, it is a heartbeat, which
 * is ignored if its LSN is older. */
void encoder_commit(struct encoder *encoder, lsn_t lsn, int64_t time_us);

/* Forgets the open transaction, if any, and voids the parts of it that have been handed out. */
void encoder_abort(struct encoder *encoder);

/* Seals what has been committed or heard since the last frame; with nothing new, seals nothing.
 * An open transaction stays open. */
void encoder_cut(struct encoder *encoder);

/* Seals an empty frame if this epoch has none yet, which tells the reader that any span left open
 * by an earlier producer is void. */
void encoder_announce(struct encoder *encoder);

/* The newest LSN committed or heard, sealed or not. */
lsn_t encoder_lsn(const struct encoder *encoder);
int64_t encoder_time_us(const struct encoder *encoder);

#endif
