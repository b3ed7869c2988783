/* Catches up on a slot in chunks, which is several times as fast as streaming it.
 *
 * The caller opens a walsender between chunks. It moves the slot up without first decoding as far,
 * which pg_replication_slot_advance cannot. */
#ifndef SOURCES_POSTGRES_BULK_H
#define SOURCES_POSTGRES_BULK_H

#include "sources/postgres/bulk_plan.h"
#include "sources/postgres/intake.h"
#include "sources/postgres/walsender.h"

/* Starts zeroed. */
struct bulk {
    struct bulk_plan plan;
    struct bulk_position at; /* When it was last planned. */
    bool is_active;
    int64_t barred_until_us; /* After the server has refused a chunk. */
};

/* Between transactions: whether to read a chunk next. */
bool bulk_is_due(struct bulk *bulk, const struct intake *intake, bool *due, struct error *err);

/* Brings the slot up to what has been fed, and frees it. Closes `sender` in any case. */
bool bulk_settle(const struct intake *intake, struct walsender *sender, struct error *err);

/* Reads the chunk that is due from a settled slot.
 * If the server refuses, that is no failure: nothing is fed, and no chunk is due for a while. */
bool bulk_read(struct bulk *bulk, struct intake *intake, struct error *err);

#endif
