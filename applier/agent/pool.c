#include "applier/agent/pool.h"

#include "applier/agent/agent.h"
#include "base/backoff.h"
#include "base/mem.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct member {
    struct agent *agent; /* NULL until it is needed. */
    struct job job;
    bool busy;
    bool waiting; /* Busy with a round whose head is written. */
    lsn_t highest_lsn;
    unsigned failures; /* To connect, in a row. */
    int64_t rested_us;
};

struct pool {
    struct agent_context *context;
    int done_fd;
    struct settings settings;
    size_t size;
    size_t job_count;
    struct member *members[SETTINGS_MAX_AGENTS];
    size_t member_count;
};

struct pool *pool_new(struct agent_context *context, struct error *err)
{
    int done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (done_fd < 0) {
        error_record_errno(err, "cannot make an event descriptor");
        return NULL;
    }
    struct pool *pool = mem_zeroed(1, sizeof *pool);
    pool->context = context;
    pool->done_fd = done_fd;
    return pool;
}

void pool_free(struct pool *pool)
{
    if (pool == NULL) {
        return;
    }
    for (size_t i = 0; i < pool->member_count; i++) {
        agent_free(pool->members[i]->agent);
        free(pool->members[i]);
    }
    close(pool->done_fd);
    free(pool);
}

int pool_fd(const struct pool *pool)
{
    return pool->done_fd;
}

void pool_configure(struct pool *pool, const struct settings *settings, size_t size)
{
    const struct settings *old = &pool->settings;
    bool changed = old->connections != settings->connections ||
                   old->idle_timeout_ms != settings->idle_timeout_ms ||
                   old->max_connections != settings->max_connections;
    pool->settings = *settings;
    pool->size = size;
    while (pool->member_count < size) {
        pool->members[pool->member_count++] = mem_zeroed(1, sizeof(struct member));
    }
    for (size_t i = 0; i < pool->member_count; i++) {
        struct member *member = pool->members[i];
        if (i >= size && !member->busy) {
            agent_free(member->agent);
            member->agent = NULL;
        } else if (changed && member->agent != NULL) {
            agent_configure(member->agent, settings);
        }
    }
}

static struct member *find_free(const struct pool *pool, int64_t now_us, int64_t *wake_us)
{
    for (size_t i = 0; i < pool->size; i++) {
        struct member *member = pool->members[i];
        if (!member->busy && member->rested_us <= now_us) {
            return member;
        }
        if (!member->busy) {
            clock_wake_by(wake_us, member->rested_us);
        }
    }
    return NULL;
}

bool pool_has_room(const struct pool *pool, int64_t now_us, int64_t *wake_us)
{
    return find_free(pool, now_us, wake_us) != NULL;
}

struct job *pool_start(struct pool *pool, const struct job *job, int64_t now_us)
{
    int64_t ignored_us = 0;
    struct member *member = find_free(pool, now_us, &ignored_us);
    member->job = *job;
    member->busy = true;
    member->highest_lsn = batch_highest_lsn(&job->batch);
    pool->job_count++;
    if (member->agent == NULL) {
        member->agent = agent_new(pool->context, pool->done_fd, &member->job.error);
    }
    if (member->agent != NULL) {
        agent_start(member->agent, &member->job);
    } else {
        member->job.error.kind = ERROR_UNAVAILABLE;
        eventfd_write(pool->done_fd, 1);
    }
    return &member->job;
}

static struct member *member_with(const struct pool *pool, const struct job *job)
{
    size_t at = 0;
    while (&pool->members[at]->job != job) {
        at++;
    }
    return pool->members[at];
}

bool pool_is_waiting(const struct pool *pool, const struct job *job)
{
    return member_with(pool, job)->waiting;
}

void pool_resume(struct pool *pool, struct job *job)
{
    struct member *member = member_with(pool, job);
    member->waiting = false;
    agent_start(member->agent, job);
}

struct job *pool_collect(struct pool *pool)
{
    eventfd_t ignored = 0;
    eventfd_read(pool->done_fd, &ignored);
    for (size_t i = 0; i < pool->member_count; i++) {
        struct member *member = pool->members[i];
        if (!member->busy || (member->agent != NULL && !agent_collect(member->agent))) {
            continue;
        }
        if (member->job.kind == JOB_HEAD && member->job.ok) {
            member->waiting = true;
            continue;
        }
        member->busy = false;
        pool->job_count--;
        if (member->job.connected) {
            member->failures = 0;
        } else {
            member->rested_us = clock_monotonic_us() + backoff_us(member->failures++);
        }
        return &member->job;
    }
    return NULL;
}

void pool_cancel(struct pool *pool)
{
    atomic_store(&pool->context->cancelled, true);
    for (size_t i = 0; i < pool->member_count; i++) {
        if (pool->members[i]->busy && pool->members[i]->agent != NULL) {
            agent_cancel(pool->members[i]->agent);
        }
    }
}

bool pool_is_working(const struct pool *pool)
{
    for (size_t i = 0; i < pool->member_count; i++) {
        if (pool->members[i]->busy && pool->members[i]->failures == 0) {
            return true;
        }
    }
    return false;
}

size_t pool_job_count(const struct pool *pool)
{
    return pool->job_count;
}

lsn_t pool_highest_lsn(const struct pool *pool)
{
    lsn_t highest = LSN_NONE;
    for (size_t i = 0; i < pool->member_count; i++) {
        if (pool->members[i]->busy) {
            highest = lsn_max(highest, pool->members[i]->highest_lsn);
        }
    }
    return highest;
}
