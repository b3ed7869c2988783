/* Creating groups and queues. A failure leaves nothing behind. */
#ifndef OPS_CREATE_CREATE_H
#define OPS_CREATE_CREATE_H

#include "base/lsn.h"
#include "coordinator/store/control.h"

/* As the operator gave it. */
struct group_request {
    const char *name;
    const char *target;
    const char *source;          /* NULL for none. */
    const char *const *settings; /* KEY=VALUE */
    size_t setting_count;
    bool checks_ignored; /* Whether ignore_tables is compared with the source's tables. */
};

/* Also creates the control store at `control_url`, but only once the request is known to be good.
 */
bool create_group(const char *control_url, const struct group_request *request, struct error *err);

/* The stored URL of a queue's store if none is named. The caller frees it. A control store on a
 * server has no default, since no folder is on every host. */
char *create_default_store(const struct url *control, const char *queue, struct error *err);

struct queue_request {
    const char *name;
    const char *group;
    const char *tables; /* NULL for none, as a queue has that has given them all up. */
    const char *store;  /* NULL for the default. */
    const char *const *settings;
    size_t setting_count;
    int timeout_ms; /* For the group to drain. */
};

/* The queue joins at *start_lsn, to which the rest of its group is first drained. A store left by
 * a queue of the same group and name is adopted. */
bool create_queue(struct control *control, const struct queue_request *request, lsn_t *start_lsn,
                  struct error *err);

#endif
