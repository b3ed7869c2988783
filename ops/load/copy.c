/* Copies the due tables, largest first, on several workers' connections, and shows the progress. */
#include "ops/load/copy_pool.h"

#include "base/clock.h"
#include "base/mem.h"
#include "coordinator/store/phase.h"

#include <stdlib.h>
#include <time.h>

enum {
    LOOK_EVERY_MS = 200,
};

/* Sizes are estimates, so an unfinished table never counts as whole. */
#define NEARLY_DONE 0.99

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
        if (pthread_cond_clockwait(&pool->changed, &pool->mutex, CLOCK_MONOTONIC, &until) == 0) {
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
                .queue = load->tables[i].queue,
                .replace = load->tables[i].replace,
                .cancelled = &pool->cancelled,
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
    if (count > pool->job_count && !range_copy_suits(pool->jobs[0].copier.table)) {
        count = pool->job_count;
    }
    const struct target_traits target = target_traits(&load->target_url);
    return target.parallel && !target.is_receiver ? count : 1;
}

bool load_copy(struct load *load, struct source_snapshot *snapshot, struct load_report *report,
               struct error *err)
{
    struct copy_pool pool = {
        .load = load,
        .snapshot = snapshot,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .meter = progress_meter_start("loading"),
    };
    list_jobs(&pool);
    size_t wanted = workers_for(&pool);
    pthread_t *threads = mem_zeroed(wanted, sizeof *threads);
    size_t started = 0;
    pthread_mutex_lock(&pool.mutex);
    while (started < wanted &&
           pthread_create(&threads[started], NULL, copy_worker_run, &pool) == 0) {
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
    for (size_t i = 0; i < pool.job_count; i++) {
        range_copy_free(&pool.jobs[i].ranges);
    }
    free(threads);
    free(pool.jobs);
    if (pool.failure.kind != ERROR_NONE) {
        *err = pool.failure;
        return false;
    }
    return started > 0 || error_set(err, ERROR_UNAVAILABLE, "no thread could be started");
}
