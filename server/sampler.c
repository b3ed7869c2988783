#include "server/sampler.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "ops/status/overview.h"
#include "server/metrics.h"
#include "server/redact.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define REST_US US_PER_SECOND
#define TIMEOUT_US (2 * US_PER_SECOND)
/* Longer than status takes to give up on a dead source and a dead target. */
#define OVERDUE_US (15 * US_PER_SECOND)

struct sampler {
    const char *control_url;
    bool shows_rows;
    bool has_seen_store; /* The thread's, once it runs. */
    pthread_t thread;
    pthread_mutex_t mutex; /* Guards what follows. Never held during a read. */
    pthread_cond_t changed;
    bool stopping;
    bool reading;     /* Set by the request that asks, cleared by the thread. */
    int64_t asked_us; /* These three are monotonic. */
    int64_t rest_until_us;
    int64_t sampled_us;
    struct sample sample;
};

/* Leaves *control NULL if the store is yet to be made. One that was there and has gone is a fault.
 */
static bool open_store(struct sampler *sampler, struct control **control, struct error *err)
{
    if (!sampler->has_seen_store) {
        struct url url = {0};
        bool exists = false;
        bool ok = (url_resolve(sampler->control_url, NULL, &url, err) ||
                   error_wrap(err, "control store")) &&
                  control_exists(&url, &exists, err);
        url_free(&url);
        if (!ok || !exists) {
            return ok;
        }
    }
    *control = control_open(sampler->control_url, CONTROL_READ, err);
    sampler->has_seen_store |= *control != NULL;
    return *control != NULL;
}

/* The store is opened each time, so that one that was lost or replaced is noticed. */
static struct sample read_sample(struct sampler *sampler, struct overview *overview)
{
    struct sample sample = {.time_us = clock_wall_us()};
    struct error err = {0};
    struct control *control = NULL;
    json_t *groups = NULL;
    if (open_store(sampler, &control, &err)) {
        sample.awaits_store = control == NULL;
        groups = control != NULL ? overview_read(overview, control, &err) : json_array();
    }
    control_free(control);
    if (groups == NULL) {
        sample.fault = err;
        return sample;
    }
    if (!sampler->shows_rows) {
        redact_groups(groups);
    }
    sample.groups = json_dumps(groups, JSON_COMPACT | JSON_REAL_PRECISION(15));
    sample.metrics = metrics_of_groups(groups);
    json_decref(groups);
    return sample;
}

static void keep(struct sampler *sampler, const struct sample *sample)
{
    if (sample->groups != NULL) {
        sample_free(&sampler->sample);
        sampler->sample = *sample;
        sampler->sampled_us = sampler->asked_us;
    } else {
        sampler->sample.fault = sample->fault;
    }
    sampler->reading = false;
    sampler->rest_until_us = clock_monotonic_us() + REST_US;
    pthread_cond_broadcast(&sampler->changed);
}

static void *run(void *context)
{
    struct sampler *sampler = context;
    struct overview *overview = overview_new();
    struct error logged = {0};
    pthread_mutex_lock(&sampler->mutex);
    while (!sampler->stopping) {
        if (!sampler->reading) {
            pthread_cond_wait(&sampler->changed, &sampler->mutex);
            continue;
        }
        pthread_mutex_unlock(&sampler->mutex);
        struct sample sample = read_sample(sampler, overview);
        if (sample.groups == NULL && !text_equal(sample.fault.message, logged.message)) {
            log_error(&sample.fault);
        }
        logged = sample.fault;
        pthread_mutex_lock(&sampler->mutex);
        keep(sampler, &sample);
    }
    pthread_mutex_unlock(&sampler->mutex);
    overview_free(overview);
    return NULL;
}

static void release(struct sampler *sampler)
{
    sample_free(&sampler->sample);
    pthread_cond_destroy(&sampler->changed);
    pthread_mutex_destroy(&sampler->mutex);
    free(sampler);
}

struct sampler *sampler_start(const char *control_url, bool shows_rows, struct error *err)
{
    struct sampler *sampler = mem_zeroed(1, sizeof *sampler);
    sampler->control_url = control_url;
    sampler->shows_rows = shows_rows;
    struct control *control = NULL;
    if (!open_store(sampler, &control, err)) {
        free(sampler);
        return NULL;
    }
    control_free(control);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&sampler->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&sampler->mutex, NULL);
    /* Before there are threads to race for it. */
    json_object_seed(0);
    errno = pthread_create(&sampler->thread, NULL, run, sampler);
    if (errno != 0) {
        error_record_errno(err, "cannot start the thread that reads the status");
        release(sampler);
        return NULL;
    }
    return sampler;
}

void sampler_stop(struct sampler *sampler)
{
    if (sampler == NULL) {
        return;
    }
    pthread_mutex_lock(&sampler->mutex);
    sampler->stopping = true;
    pthread_cond_broadcast(&sampler->changed);
    pthread_mutex_unlock(&sampler->mutex);
    pthread_join(sampler->thread, NULL);
    release(sampler);
}

/* The timeout runs from when the read was asked for, so once one is slow, requests stop waiting. */
static void await_read(struct sampler *sampler)
{
    int64_t deadline_us = sampler->asked_us + TIMEOUT_US;
    struct timespec deadline = {
        .tv_sec = deadline_us / US_PER_SECOND,
        .tv_nsec = deadline_us % US_PER_SECOND * 1000,
    };
    int waited = 0;
    while (sampler->reading && waited == 0) {
        waited = pthread_cond_timedwait(&sampler->changed, &sampler->mutex, &deadline);
    }
}

struct sample sampler_take(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->mutex);
    if (!sampler->reading && clock_monotonic_us() >= sampler->rest_until_us) {
        sampler->reading = true;
        sampler->asked_us = clock_monotonic_us();
        pthread_cond_broadcast(&sampler->changed);
    }
    await_read(sampler);
    int64_t now_us = clock_monotonic_us();
    struct sample sample = sampler->sample;
    sample.shows_rows = sampler->shows_rows;
    bool overdue = sampler->reading && now_us - sampler->asked_us > OVERDUE_US;
    sample.groups = mem_strdup(sample.groups);
    sample.metrics = mem_strdup(sample.metrics);
    if (sample.groups != NULL) {
        sample.age_seconds = (double)(now_us - sampler->sampled_us) / (double)US_PER_SECOND;
    }
    pthread_mutex_unlock(&sampler->mutex);
    if (sample.fault.kind == ERROR_NONE && (sample.groups == NULL || overdue)) {
        error_record(&sample.fault, ERROR_TIMEOUT, "a database is slow to answer");
    }
    return sample;
}

void sample_free(struct sample *sample)
{
    free(sample->groups);
    free(sample->metrics);
}
