/* Keeps the application from writing to a database that is no longer the primary. Lockstep's own
 * connections pass, so the database can go on as a target. */
#ifndef OPS_COMMON_WRITE_FENCE_H
#define OPS_COMMON_WRITE_FENCE_H

#include "coordinator/store/control.h"
#include "db/url.h"

enum write_fence_action {
    WRITE_FENCE_CHECK, /* Refuses if raising it would fail. Changes nothing. */
    WRITE_FENCE_RAISE, /* Once it returns, no write is under way. */
    WRITE_FENCE_LIFT,  /* Only a fence of ours; it is no error if there is none. */
};

/* Each action is safe to repeat. */
bool write_fence_at(const struct url *url, enum write_fence_action action, int timeout_ms,
                    struct error *err);

/* The same for a URL as the control store has it. */
bool write_fence(const struct control *control, const char *database,
                 enum write_fence_action action, int timeout_ms, struct error *err);

/* The back ends. */
bool write_fence_postgres(const struct url *url, enum write_fence_action action, int timeout_ms,
                          struct error *err);
bool write_fence_sqlite(const struct url *url, enum write_fence_action action, int timeout_ms,
                        struct error *err);

#endif
