/* What a queue would leave undone if it were taken out of its group. Changes nothing. */
#ifndef OPS_REMOVE_BACKLOG_H
#define OPS_REMOVE_BACKLOG_H

#include "coordinator/stores.h"

/* Start from {0}, and free `progress`. */
struct backlog {
    struct progress progress;
    int64_t unapplied;
    lsn_t tables_lsn; /* The queue's tables are as the source had them at this LSN. */
};

/* After a failure, `backlog` holds as much as could be found out. */
bool backlog_read(const struct control *control, const struct group_state *group,
                  const struct queue_state *queue, struct backlog *backlog, struct error *err);

/* Why the target would no longer be a true copy; NULL if it would be. The caller frees it. */
char *backlog_divergence(const struct control *control, const struct group_state *group,
                         const struct queue_state *queue, const struct backlog *backlog);

#endif
