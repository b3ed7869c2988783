/* The statement that an agent is replaying, for the applier's own thread to show. */
#ifndef APPLIER_COMMON_REPLAY_NOTICE_H
#define APPLIER_COMMON_REPLAY_NOTICE_H

#include "message/schema_change.h"

#include <pthread.h>

/* Start with PTHREAD_MUTEX_INITIALIZER. */
struct replay_notice {
    pthread_mutex_t mutex;
    struct statement_summary statement; /* Empty if there is none. */
};

/* With NULL, there is none any more. */
void replay_notice_post(struct replay_notice *notice, const struct schema_change *change);
struct statement_summary replay_notice_read(struct replay_notice *notice);

#endif
