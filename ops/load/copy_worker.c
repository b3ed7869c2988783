/* A worker copies small tables whole, and shares the ranges of a large one with the others. Whoever
 * finishes a table's last range commits the table.
 *
 * A copy commits only while the load holds the group's failover lock and has seen the group open
 * under it. So a failover, even a forced one, either finds the copy in the target or never will. */
#include "ops/load/copy_pool.h"

#include "base/crash.h"
#include "base/log.h"
#include "coordinator/store/phase.h"

enum {
    LOCK_TRY_MS = 100,
};

struct task {
    struct job *job;                 /* NULL if there is nothing left. */
    const struct block_range *range; /* NULL to begin the job. */
};

/* A failover that has the lock may be waiting for our transaction, so the wait is in short tries,
 * with a look at the group between them. */
static bool enter_commit(void *context, struct error *err)
{
    struct job *job = context;
    struct copy_pool *pool = job->pool;
    struct load *load = pool->load;
    pthread_mutex_lock(&pool->mutex);
    bool ok = control_check_lease(load->control, err);
    while (ok && pool->failover_lock == NULL) {
        pool->failover_lock = phase_exclude_failover(load->control, load->group, LOCK_TRY_MS, err);
        ok = pool->failover_lock != NULL ||
             (err->kind == ERROR_HELD && phase_check_open(load->control, load->group, err));
    }
    pool->committing += ok ? 1 : 0;
    job->is_committing = ok;
    pthread_mutex_unlock(&pool->mutex);
    return ok;
}

static bool commit_table(struct job *job, struct target *target, struct error *err)
{
    struct copy_pool *pool = job->pool;
    const char *name = job->copier.table->table.name;
    job->copier.may_commit = enter_commit;
    job->copier.context = job;
    bool ok = table_copy_run(&job->copier, target, err) && CRASH_POINT("load.copied");
    pthread_mutex_lock(&pool->mutex);
    ok = ok && load_record(pool->load->control, pool->load->group, name, err);
    job->done = ok;
    if (job->is_committing && --pool->committing == 0) {
        control_unlock(pool->failover_lock);
        pool->failover_lock = NULL;
    }
    if (ok) {
        progress_meter_clear(&pool->meter);
        int64_t rows = job->copier.rows;
        log_info("copied table %s: %" PRId64 " row%s", name, rows, rows == 1 ? "" : "s");
    }
    pthread_mutex_unlock(&pool->mutex);
    return ok;
}

static void report_ranges(struct job *job)
{
    const struct shadow *shadow = &job->ranges.shadow;
    const char *name = shadow->table->table.name;
    progress_meter_clear(&job->pool->meter);
    if (shadow->found_count > 0) {
        log_info("resuming table %s: %" PRId64 " rows are kept, and %" PRId64 " have changed", name,
                 shadow->kept_rows, job->copier.rows - shadow->kept_rows);
    }
    log_info("copying table %s in %zu range%s", name, job->range_count,
             job->range_count == 1 ? "" : "s");
}

static bool begin_job(struct job *job, struct target *target, struct error *err)
{
    struct copy_pool *pool = job->pool;
    if (!range_copy_suits(job->copier.table)) {
        return commit_table(job, target, err);
    }
    bool ok = range_copy_open(&job->ranges, &job->copier, target, err);
    pthread_mutex_lock(&pool->mutex);
    job->range_count = job->ranges.due_count;
    if (job->copier.shadow != NULL) {
        report_ranges(job);
    }
    pool->opening--;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    return ok && (job->ranges.due_count > 0 || commit_table(job, target, err));
}

static bool copy_range(struct job *job, struct block_range range, struct target *target,
                       struct error *err)
{
    if (!target_shadow_fill(target, job->copier.shadow, range, err)) {
        return false;
    }
    pthread_mutex_lock(&job->pool->mutex);
    bool is_last = ++job->ranges_done == job->range_count;
    pthread_mutex_unlock(&job->pool->mutex);
    return !is_last || commit_table(job, target, err);
}

/* Large tables come first, so the search for a range ends early. */
static struct task next_task(struct copy_pool *pool)
{
    for (size_t i = 0; i < pool->next_job && range_copy_suits(pool->jobs[i].copier.table); i++) {
        struct job *job = &pool->jobs[i];
        if (job->ranges_taken < job->range_count) {
            return (struct task){job, &job->ranges.due[job->ranges_taken++]};
        }
    }
    if (pool->next_job == pool->job_count) {
        return (struct task){0};
    }
    struct job *job = &pool->jobs[pool->next_job++];
    pool->opening += range_copy_suits(job->copier.table) ? 1 : 0;
    return (struct task){.job = job};
}

/* After a failure nothing begins, but what is under way is worth finishing. */
static struct task take_task(struct copy_pool *pool)
{
    struct task task = {0};
    pthread_mutex_lock(&pool->mutex);
    while (pool->failure.kind == ERROR_NONE && (task = next_task(pool)).job == NULL &&
           pool->opening > 0) {
        pthread_cond_wait(&pool->changed, &pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
    return task;
}

static void leave(struct copy_pool *pool, const struct error *failure)
{
    pthread_mutex_lock(&pool->mutex);
    pool->worker_count--;
    if (failure != NULL && pool->failure.kind == ERROR_NONE) {
        pool->failure = *failure;
        if (pool->worker_count > 0) {
            progress_meter_clear(&pool->meter);
            log_warning("a copy has failed; finishing those under way first");
        }
    }
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
}

void *copy_worker_run(void *pool)
{
    const struct load *load = ((struct copy_pool *)pool)->load;
    struct error err = {0};
    struct target_options options = load_target_options(load);
    struct target *target = target_open(&load->target_url, &options, &err);
    bool ok = target != NULL;
    for (struct task task; ok && (task = take_task(pool)).job != NULL;) {
        ok = (task.range != NULL ? copy_range(task.job, *task.range, target, &err)
                                 : begin_job(task.job, target, &err)) ||
             error_wrap(&err, "copying table %s", task.job->copier.table->table.name);
    }
    target_free(target);
    leave(pool, ok ? NULL : &err);
    return NULL;
}
