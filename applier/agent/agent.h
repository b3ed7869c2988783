/* A thread that does one job at a time against the target, so that the applier goes on reading and
 * publishing while the target blocks. Every function here is for the applier's own thread. */
#ifndef APPLIER_AGENT_AGENT_H
#define APPLIER_AGENT_AGENT_H

#include "applier/common/job.h"

struct agent;

/* The agent adds to the eventfd `done_fd` each time it finishes a job. */
struct agent *agent_new(struct agent_context *context, int done_fd, struct error *err);

/* It must have no job. */
void agent_free(struct agent *agent);

/* Hands an idle agent a job, which is the agent's until agent_collect says so. */
void agent_start(struct agent *agent, struct job *job);

/* Whether its job is finished, which leaves it idle. */
bool agent_collect(struct agent *agent);

/* Asks the target to fail what the agent is waiting for. */
void agent_cancel(struct agent *agent);

/* Changes how it keeps its connection between jobs. Each job's settings do so too. */
void agent_configure(struct agent *agent, const struct settings *settings);

#endif
