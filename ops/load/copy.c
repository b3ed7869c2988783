/* Copies the due tables, largest first, each in one target transaction on a worker's connection.
 *
 * A copy commits only while the load holds the group's failover lock and has seen the group open
 * under it. So a failover, even a forced one, either finds the copy in the target or never will. */
#include "ops/load/state.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/mem.h"
#include "capture/table_copy.h"
#include "coordinator/store/phase.h"
#include "coordinator/stores.h"
#include "ops/common/progress_meter.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum {
    LOOK_EVERY_MS = 200,
    LOCK_TRY_MS = 100,
};

/* Sizes are estimates, so an unfinished table never counts as whole. */
#define NEARLY_DONE 0.99

struct job {
    struct table_copier copier;
    struct copy_pool *pool;
    bool is_committing;
    bool done;
};

struct copy_pool {
    struct load *load;
    struct source_snapshot *snapshot;
    struct job *jobs;
    size_t job_count;
    atomic_bool cancelled; /* Even the copies under way are to be given up. */

    pthread_mutex_t mutex; /* Guards the rest, each job's `done`, and the load's `control`. */
    pthread_cond_t worker_ended;
    size_t next_job;
    size_t worker_count;
    size_t committing; /* Workers that share `failover_lock`. */
    struct control_lock *failover_lock;
    struct error failure; /* The first. */
    struct progress_meter meter;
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

static bool copy(struct job *job, struct target *target, struct error *err)
{
    struct copy_pool *pool = job->pool;
    const char *name = job->copier.table->table.name;
    job->copier.context = job; /* Only now, since sorting moves the jobs. */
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
    return ok || error_wrap(err, "copying table %s", name);
}

/* After a failure no copy begins, but those under way are worth finishing. */
static struct job *take_job(struct copy_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    bool more = pool->failure.kind == ERROR_NONE && pool->next_job < pool->job_count;
    struct job *job = more ? &pool->jobs[pool->next_job++] : NULL;
    pthread_mutex_unlock(&pool->mutex);
    return job;
}

static void *work(void *context)
{
    struct copy_pool *pool = context;
    struct load *load = pool->load;
    struct error err = {0};
    struct target_options options = load_target_options(load);
    struct target *target = target_open(&load->target_url, &options, &err);
    bool ok = target != NULL;
    for (struct job *job; ok && (job = take_job(pool)) != NULL;) {
        ok = copy(job, target, &err);
    }
    target_free(target);

    pthread_mutex_lock(&pool->mutex);
    pool->worker_count--;
    if (!ok && pool->failure.kind == ERROR_NONE) {
        pool->failure = err;
        if (pool->worker_count > 0) {
            progress_meter_clear(&pool->meter);
            log_warning("a copy has failed; finishing those under way first");
        }
    }
    pthread_cond_signal(&pool->worker_ended);
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

static double fraction_of(const struct job *job)
{
    const struct definition *size = job->copier.table;
    double fraction = 0;
    if (size->estimated_rows > 0) {
        fraction = (double)job->copier.rows / (double)size->estimated_rows;
    } else if (size->estimated_bytes > 0) {
        fraction = (double)job->copier.bytes / (double)size->estimated_bytes;
    }
    fraction = fraction < NEARLY_DONE ? fraction : NEARLY_DONE;
    return job->done ? 1 : fraction;
}

static struct load_reading take_reading(const struct copy_pool *pool)
{
    struct load_reading reading = {.table_count = pool->job_count};
    double total = 0;
    for (size_t i = 0; i < pool->job_count; i++) {
        const struct job *job = &pool->jobs[i];
        int64_t bytes = job->copier.table->estimated_bytes;
        double weight = bytes > 0 ? (double)bytes : 1;
        total += weight;
        reading.fraction += weight * fraction_of(job);
        reading.rows += job->copier.rows;
        reading.tables_done += job->done ? 1 : 0;
    }
    reading.fraction /= total;
    return reading;
}

/* With the mutex held. A forced failover should not have to wait for a long copy. */
static void oversee(struct copy_pool *pool)
{
    while (pool->worker_count > 0) {
        int64_t until_us = clock_monotonic_us() + LOOK_EVERY_MS * US_PER_MS;
        struct timespec until = {until_us / US_PER_SECOND, until_us % US_PER_SECOND * 1000};
        if (pthread_cond_clockwait(&pool->worker_ended, &pool->mutex, CLOCK_MONOTONIC, &until) ==
            0) {
            continue;
        }
        struct error err = {0};
        if (!control_check_lease(pool->load->control, &err) ||
            (!phase_check_open(pool->load->control, pool->load->group, &err) &&
             !error_is_transient(&err))) {
            pool->failure = err;
            pool->cancelled = true;
        }
        struct load_reading reading = take_reading(pool);
        progress_meter_show(&pool->meter, &reading);
    }
    progress_meter_clear(&pool->meter);
}

static int compare_sizes(const void *a, const void *b)
{
    int64_t first = ((const struct job *)a)->copier.table->estimated_bytes;
    int64_t second = ((const struct job *)b)->copier.table->estimated_bytes;
    return (first < second) - (first > second);
}

static void list_jobs(struct copy_pool *pool)
{
    const struct load *load = pool->load;
    pool->jobs = mem_zeroed(load->claimed.count, sizeof *pool->jobs);
    for (size_t i = 0; i < load->claimed.count; i++) {
        if (load->tables[i].step == LOAD_COPY) {
            struct job *job = &pool->jobs[pool->job_count++];
            job->pool = pool;
            job->copier = (struct table_copier){
                .snapshot = pool->snapshot,
                .source_scheme = load->source_url.scheme,
                .table = load->tables[i].definition,
                .replace = load->tables[i].replace,
                .cancelled = &pool->cancelled,
                .may_commit = enter_commit,
            };
        }
    }
    qsort(pool->jobs, pool->job_count, sizeof *pool->jobs, compare_sizes);
}

static size_t workers_for(const struct copy_pool *pool)
{
    const struct load *load = pool->load;
    size_t count = load->options->jobs;
    count = count > 0 ? count : (size_t)load->group_state->settings.agents;
    count = count < pool->job_count ? count : pool->job_count;
    return target_traits(&load->target_url).parallel ? count : 1;
}

bool load_copy(struct load *load, struct source_snapshot *snapshot, struct load_report *report,
               struct error *err)
{
    struct copy_pool pool = {
        .load = load,
        .snapshot = snapshot,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .worker_ended = PTHREAD_COND_INITIALIZER,
        .meter = progress_meter_start("loading"),
    };
    list_jobs(&pool);
    size_t wanted = workers_for(&pool);
    pthread_t *threads = mem_zeroed(wanted, sizeof *threads);
    size_t started = 0;
    pthread_mutex_lock(&pool.mutex);
    while (started < wanted && pthread_create(&threads[started], NULL, work, &pool) == 0) {
        pool.worker_count = ++started;
    }
    oversee(&pool);
    pthread_mutex_unlock(&pool.mutex);
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
    }
    struct load_reading reading = take_reading(&pool);
    report->table_count += reading.tables_done;
    report->row_count += reading.rows;
    free(threads);
    free(pool.jobs);
    if (pool.failure.kind != ERROR_NONE) {
        *err = pool.failure;
        return false;
    }
    return started > 0 || error_set(err, ERROR_UNAVAILABLE, "no thread could be started");
}
