#include "applier/agent/agent.h"

#include "applier/agent/writer.h"
#include "base/clock.h"
#include "base/mem.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct agent {
    pthread_t thread;
    struct agent_context *context;
    struct target_connection *connection;
    int done_fd;

    pthread_mutex_t mutex; /* Guards the rest, and passes the job between the threads. */
    pthread_cond_t changed;
    struct job *job;
    struct settings settings;
    bool reconfigured;
    bool finished;
    bool quitting;
};

/* Looks after the connection until there is a job, or NULL when it is time to end. */
static struct job *await_job(struct agent *agent, struct target_connection *connection)
{
    pthread_mutex_lock(&agent->mutex);
    for (int64_t due_us = 0; !agent->quitting && (agent->job == NULL || agent->finished);) {
        if (agent->reconfigured || clock_monotonic_us() >= due_us) {
            struct settings settings = agent->settings;
            agent->reconfigured = false;
            pthread_mutex_unlock(&agent->mutex);
            due_us = target_connection_tend(connection, &settings);
            pthread_mutex_lock(&agent->mutex);
        } else {
            struct timespec due = {due_us / US_PER_SECOND, due_us % US_PER_SECOND * 1000};
            pthread_cond_clockwait(&agent->changed, &agent->mutex, CLOCK_MONOTONIC, &due);
        }
    }
    struct job *job = agent->quitting ? NULL : agent->job;
    pthread_mutex_unlock(&agent->mutex);
    return job;
}

static void *agent_main(void *argument)
{
    struct agent *agent = argument;
    struct target_connection *connection = agent->connection;
    struct writer *writer = writer_new(agent->context, connection);
    for (struct job *job = await_job(agent, connection); job != NULL;
         job = await_job(agent, connection)) {
        writer_run(writer, job);
        /* Before the next job can come, or a busy agent would never give its connection up. */
        target_connection_tend(connection, &job->settings);
        pthread_mutex_lock(&agent->mutex);
        agent->finished = true;
        pthread_mutex_unlock(&agent->mutex);
        eventfd_write(agent->done_fd, 1);
    }
    writer_free(writer);
    return NULL;
}

struct agent *agent_new(struct agent_context *context, int done_fd, struct error *err)
{
    struct agent *agent = mem_alloc(sizeof *agent);
    *agent = (struct agent){
        .context = context,
        .connection = target_connection_new(context),
        .done_fd = done_fd,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    errno = pthread_create(&agent->thread, NULL, agent_main, agent);
    if (errno != 0) {
        error_record_errno(err, "cannot start an agent");
        target_connection_free(agent->connection);
        free(agent);
        return NULL;
    }
    return agent;
}

void agent_free(struct agent *agent)
{
    if (agent == NULL) {
        return;
    }
    pthread_mutex_lock(&agent->mutex);
    agent->quitting = true;
    pthread_mutex_unlock(&agent->mutex);
    pthread_cond_broadcast(&agent->changed);
    pthread_join(agent->thread, NULL);
    target_connection_free(agent->connection);
    pthread_cond_destroy(&agent->changed);
    pthread_mutex_destroy(&agent->mutex);
    free(agent);
}

void agent_start(struct agent *agent, struct job *job)
{
    pthread_mutex_lock(&agent->mutex);
    agent->job = job;
    agent->settings = job->settings;
    pthread_mutex_unlock(&agent->mutex);
    pthread_cond_broadcast(&agent->changed);
}

bool agent_collect(struct agent *agent)
{
    pthread_mutex_lock(&agent->mutex);
    bool finished = agent->finished;
    if (finished) {
        agent->job = NULL;
        agent->finished = false;
    }
    pthread_mutex_unlock(&agent->mutex);
    return finished;
}

void agent_cancel(struct agent *agent)
{
    target_connection_cancel(agent->connection);
}

void agent_configure(struct agent *agent, const struct settings *settings)
{
    pthread_mutex_lock(&agent->mutex);
    agent->settings = *settings;
    agent->reconfigured = true;
    pthread_mutex_unlock(&agent->mutex);
    pthread_cond_broadcast(&agent->changed);
}
