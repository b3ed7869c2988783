/* Stands in for an agent's thread. What it does with a job is the product's own. */
#include "applier/agent/agent.h"

#include "applier/agent/writer.h"
#include "base/mem.h"
#include "tests/sim/control.h"
#include "tests/sim/promises.h"

#include <stdlib.h>

struct agent {
    struct agent_context *context;
    struct target_connection *connection;
    struct writer *writer;
    struct thread *thread;
    struct job *job;
    bool finished;
    bool quitting;
};

static void agent_main(void *argument)
{
    struct agent *agent = argument;
    while (!agent->quitting) {
        if (agent->job == NULL || agent->finished) {
            kernel_wait(0, 1000 * US_PER_SECOND);
            continue;
        }
        writer_run(agent->writer, agent->job);
        target_connection_tend(agent->connection, &agent->job->settings);
        agent->finished = true;
        kernel_raise(WAKE_POOL, kernel_process()->queue);
    }
    free(agent);
}

STAND_IN(agent_new);
struct agent *sim_agent_new(struct agent_context *context, int done_fd, struct error *err)
{
    (void)done_fd, (void)err;
    struct agent *agent = mem_zeroed(1, sizeof *agent);
    agent->context = context;
    agent->connection = target_connection_new(context);
    agent->writer = writer_new(context, agent->connection);
    agent->thread = kernel_thread(agent_main, agent);
    return agent;
}

STAND_IN(agent_free);
void sim_agent_free(struct agent *agent)
{
    if (agent != NULL) {
        writer_free(agent->writer);
        target_connection_free(agent->connection);
        agent->quitting = true;
        kernel_resume(agent->thread);
    }
}

STAND_IN(agent_start);
void sim_agent_start(struct agent *agent, struct job *job)
{
    bool is_dispatch = job->kind == JOB_APPLY || job->kind == JOB_HEAD;
    if (job->kind == JOB_ROLLBACK) {
        sim_count(EVENT_round_abandoned);
    }
    for (size_t i = 0; is_dispatch && i < job->batch.count && !kernel_process()->dead; i++) {
        const struct work *work = &job->batch.items[i].work;
        promises_check_dispatch(control_index(agent->context->queues[work->queue].name), work->lsn);
    }
    agent->job = job;
    kernel_resume(agent->thread);
}

STAND_IN(agent_collect);
bool sim_agent_collect(struct agent *agent)
{
    bool finished = agent->finished;
    if (finished) {
        agent->job = NULL;
        agent->finished = false;
    }
    return finished;
}

STAND_IN(agent_cancel);
void sim_agent_cancel(struct agent *agent)
{
    (void)agent;
}

STAND_IN(agent_configure);
void sim_agent_configure(struct agent *agent, const struct settings *settings)
{
    (void)agent, (void)settings;
}
