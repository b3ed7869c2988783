/* What the threads of a load's copying share. */
#ifndef OPS_LOAD_COPY_POOL_H
#define OPS_LOAD_COPY_POOL_H

#include "capture/range_copy.h"
#include "ops/common/progress_meter.h"
#include "ops/load/state.h"

#include <pthread.h>

/* The copy of one table. */
struct job {
    struct table_copier copier;
    struct copy_pool *pool;
    struct range_copy ranges;
    size_t range_count; /* 0 until they can be taken. */
    size_t ranges_taken;
    size_t ranges_done;
    bool is_committing;
    bool done;
};

struct copy_pool {
    struct load *load;
    struct source_snapshot *snapshot;
    struct job *jobs;
    size_t job_count;
    atomic_bool cancelled; /* Even the copies under way are to be given up. */

    pthread_mutex_t
        mutex; /* Guards the rest, each job's counts and `done`, and the load's `control`. */
    pthread_cond_t changed; /* A worker has ended, or `opening` has fallen. */
    size_t next_job;
    size_t opening; /* Jobs that have been taken, and may yet have ranges to share. */
    size_t worker_count;
    size_t committing; /* Workers that share `failover_lock`. */
    struct control_lock *failover_lock;
    struct error failure; /* The first. */
    struct progress_meter meter;
};

/* A worker's thread. It ends only when all have run out of work. */
void *copy_worker_run(void *pool);

#endif
