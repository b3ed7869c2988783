/* Catches up on a slot in chunks, which is several times as fast as streaming it.
 *
 * The caller keeps a walsender between chunks. It moves the slot up without decoding anything,
 * which pg_replication_slot_advance cannot, and if no chunk is due it simply streams. */
#ifndef CAPTURE_POSTGRES_BULK_H
#define CAPTURE_POSTGRES_BULK_H

#include "capture/postgres/bulk_plan.h"
#include "capture/postgres/intake.h"
#include "capture/postgres/walsender.h"

/* Starts zeroed. */
struct bulk {
    struct bulk_plan plan;
    bool is_active;
    int64_t barred_until_us; /* After the server has refused a chunk. */
};

/* Between transactions: whether to read a chunk next. */
bool bulk_is_due(struct bulk *bulk, const struct intake *intake, bool *due, struct error *err);

/* Reads the chunk that is due, having taken the slot from `sender`, which it closes in any case.
 * If the server refuses, that is no failure: nothing is fed, and no chunk is due for a while. */
bool bulk_read(struct bulk *bulk, struct intake *intake, struct walsender *sender,
               struct error *err);

#endif
