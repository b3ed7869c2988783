/* What a load has been told to copy, kept so that the next one can finish it with the same rights.
 * Each call that writes is durable. */
#ifndef COORDINATOR_STORE_LOAD_REQUEST_H
#define COORDINATOR_STORE_LOAD_REQUEST_H

#include "base/arena.h"
#include "coordinator/store/control.h"

#define LOAD_REQUEST_NOT_ARMED INT64_C(-1)

struct requested_table {
    const char *table;
    bool replace; /* The target's rows may be deleted. */
    /* The group's `load_requests` when the target was made to forget any earlier copy, so that one
     * found there since is this request's. A later change to routing may have left a gap in it. */
    int64_t armed_at;
};

struct load_request {
    struct requested_table *items;
    size_t count;
};

/* The result lives in `arena`. */
bool load_request_read(struct control *control, const char *group, struct arena *arena,
                       struct load_request *request, struct error *err);

/* NULL if there is none. */
const struct requested_table *load_request_find(const struct load_request *request,
                                                const char *table);

/* Replaces all of the group's. */
bool load_request_write(struct control *control, const char *group,
                        const struct load_request *request, struct error *err);

/* Inside a write on the group: deletes one table's, or with NULL all. */
bool load_request_delete(struct control *control, const char *group, const char *table,
                         struct error *err);

#endif
