/* An applier's agents. They are started as work needs them, and ended when they are too many. */
#ifndef APPLIER_AGENT_POOL_H
#define APPLIER_AGENT_POOL_H

#include "applier/common/job.h"

struct pool;

struct pool *pool_new(struct agent_context *context, struct error *err);

/* No agent may have a job. */
void pool_free(struct pool *pool);

/* Readable when a job has finished. */
int pool_fd(const struct pool *pool);

/* Passes on how connections are to be kept, and keeps to at most `size` agents. */
void pool_configure(struct pool *pool, const struct settings *settings, size_t size);

/* Whether pool_start would succeed. An agent that could not connect rests a while; if that is all
 * that stands in the way, lowers *wake_us to the end of the rest. */
bool pool_has_room(const struct pool *pool, int64_t now_us, int64_t *wake_us);

/* Gives a copy of the job to the first free agent, so that a light load keeps to one connection.
 * Every job comes back from pool_collect, if only as a failure. */
struct job *pool_start(struct pool *pool, const struct job *job, int64_t now_us);

/* A JOB_HEAD that succeeds is not yet finished: its agent waits, and the caller may change the copy
 * that pool_start returned. pool_resume has the same agent run it again. */
bool pool_is_waiting(const struct pool *pool, const struct job *job);
void pool_resume(struct pool *pool, struct job *job);

/* A finished job, valid until the next pool_start; or NULL. */
struct job *pool_collect(struct pool *pool);

/* Asks that every job give up, for good. One may miss the request, so repeat it. */
void pool_cancel(struct pool *pool);

/* Whether an agent has a job, other than one that could not connect the last time. */
bool pool_is_working(const struct pool *pool);

size_t pool_job_count(const struct pool *pool);

/* The highest LSN that any job's batch accounts for; LSN_NONE if no batch is out. */
lsn_t pool_highest_lsn(const struct pool *pool);

#endif
