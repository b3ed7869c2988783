#include "applier/agent.h"

#include "applier/writer.h"
#include "base/mem.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct agent {
    pthread_t thread;
    struct agent_context *context;
    int done_fd;

    pthread_mutex_t mutex; /* Guards the rest, and passes the job between the threads. */
    pthread_cond_t changed;
    struct job *job;
    bool finished;
    bool quitting;
};

static struct job *await_job(struct agent *agent)
{
    pthread_mutex_lock(&agent->mutex);
    while (!agent->quitting && (agent->job == NULL || agent->finished)) {
        pthread_cond_wait(&agent->changed, &agent->mutex);
    }
    struct job *job = agent->quitting ? NULL : agent->job;
    pthread_mutex_unlock(&agent->mutex);
    return job;
}

static void *agent_main(void *argument)
{
    struct agent *agent = argument;
    struct writer *writer = writer_new(agent->context);
    for (struct job *job = await_job(agent); job != NULL; job = await_job(agent)) {
        writer_run(writer, job);
        pthread_mutex_lock(&agent->mutex);
        agent->finished = true;
        pthread_mutex_unlock(&agent->mutex);
        pthread_cond_broadcast(&agent->changed);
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
        .done_fd = done_fd,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    errno = pthread_create(&agent->thread, NULL, agent_main, agent);
    if (errno != 0) {
        error_record_errno(err, "cannot start an agent");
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
    pthread_cond_destroy(&agent->changed);
    pthread_mutex_destroy(&agent->mutex);
    free(agent);
}

void agent_start(struct agent *agent, struct job *job)
{
    pthread_mutex_lock(&agent->mutex);
    agent->job = job;
    pthread_mutex_unlock(&agent->mutex);
    pthread_cond_broadcast(&agent->changed);
}

struct job *agent_collect(struct agent *agent, bool wait)
{
    struct job *job = NULL;
    pthread_mutex_lock(&agent->mutex);
    while (wait && agent->job != NULL && !agent->finished) {
        pthread_cond_wait(&agent->changed, &agent->mutex);
    }
    if (agent->finished) {
        job = agent->job;
        agent->job = NULL;
        agent->finished = false;
    }
    pthread_mutex_unlock(&agent->mutex);
    return job;
}
