/* The unit that a queue stores. docs/internals/formats.md gives the bytes.
 *
 * A frame holds either whole transactions, or a part of a single one that is too long for a frame.
 * The parts of such a span, first to last, are one run of records cut at arbitrary bytes, so a
 * value can be of any length. A whole frame or a span describes every table that it uses. */
#ifndef MESSAGE_FRAME_H
#define MESSAGE_FRAME_H

#include "base/error.h"
#include "base/lsn.h"

#define FRAME_MAX_SIZE ((size_t)500 * 1024) /* With its header. */
#define FRAME_HEADER_SIZE ((size_t)96)

/* The numbers are stored. */
enum frame_kind {
    FRAME_WHOLE = 1, /* With no transactions, a heartbeat. */
    FRAME_FIRST = 2,
    FRAME_MIDDLE = 3,
    FRAME_LAST = 4,  /* Commits its span, whose LSN and time are the frame's `through`. */
    FRAME_ABORT = 5, /* Voids the open span, as does any frame of a later epoch. */
};

/* A transaction with a schema change is a barrier, and every queue has a part in it. No other
 * transaction commits in the same frame. The numbers are stored. */
enum barrier_part {
    BARRIER_NONE = 0,
    BARRIER_WHOLE = 1,  /* All its statements and rows, whichever queues claim the tables. */
    BARRIER_MARKER = 2, /* Nothing to apply: another queue carries it. */
};

struct frame_header {
    enum frame_kind kind;
    int64_t sequence; /* Dense from 1. */
    int64_t epoch;    /* The producer's. */
    /* With this frame the queue holds every one of its transactions up to this LSN, whole. */
    lsn_t through_lsn;
    int64_t through_time_us; /* The source's time at that LSN. */
    int64_t put_time_us;
    int64_t transaction_count; /* Those that commit in this frame. */
    int64_t change_count;      /* Of those transactions: for FRAME_LAST, of the whole span. */
    enum barrier_part barrier;
};

struct frame {
    struct frame_header header;
    const char *body; /* Inside `bytes`. */
    size_t body_size;
    size_t size;
    char bytes[]; /* As stored. */
};

/* Seals a header and a body under a checksum. Release a frame with free(). */
struct frame *frame_new(const struct frame_header *header, const void *body, size_t body_size);

/* Copies stored bytes after checking their version, length and checksum. Damage is
 * ERROR_INCONSISTENT; an intact frame of a newer format is ERROR_INPUT. */
struct frame *frame_parse(const void *bytes, size_t size, struct error *err);

#endif
