/* Decides when a slot is read in chunks instead of streamed, and how large they are. No I/O.
 *
 * Every chunk, and every return to streaming, reads the log again from the slot's restart position.
 * That can stand still for long: it moves only to a record of running transactions, and never past
 * the start of an open one. So chunks grow geometrically, and none is taken where reading again
 * would cost more than the chunk saves. The work stays linear in the backlog. */
#ifndef SOURCES_POSTGRES_BULK_PLAN_H
#define SOURCES_POSTGRES_BULK_PLAN_H

#include "sources/postgres/peek.h"

/* The server's temporary file holds only transactions that lie within these two spans of log. */
#define BULK_MAX_CHUNK_BYTES (INT64_C(256) << 20)
#define BULK_MAX_REREAD_BYTES (INT64_C(1024) << 20)

struct bulk_position {
    lsn_t restart_lsn;
    lsn_t fed_lsn;
    lsn_t end_lsn; /* Of the flushed log. */
    int64_t end_time_us;
};

/* Zeroed while streaming. */
struct bulk_plan {
    struct peek_limits limits; /* Of the chunk to read now. */
    lsn_t from_lsn;
    lsn_t decoded_lsn; /* The last chunk had no more transactions up to here. */
    bool is_sparse;    /* It had so few that a stream would have been as fast. */
};

/* Whether to read a chunk next; if so, sets `limits`. A threshold of 0 means never. */
bool bulk_plan_next(struct bulk_plan *plan, const struct bulk_position *at,
                    int64_t threshold_bytes);

/* Records what that chunk gave. */
void bulk_plan_note(struct bulk_plan *plan, int64_t messages, lsn_t fed_lsn);

/* How many messages a stream delivers between calls of bulk_plan_next. One that delivers few is
 * not held back by sending them, however far behind it is. */
int64_t bulk_plan_look_every(int64_t threshold_bytes);

#endif
