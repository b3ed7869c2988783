/* How an agent does one job.
 *
 * A batch is first tried the fast way, which cannot tell one transaction from another. If that
 * meets a conflict or an error, it is rolled back and done again a change at a time. If a
 * transaction must stop the queue, those before it are committed without it. */
#ifndef APPLIER_AGENT_WRITER_H
#define APPLIER_AGENT_WRITER_H

#include "applier/agent/target_connection.h"

struct writer;

/* Borrows both. */
struct writer *writer_new(struct agent_context *context, struct target_connection *connection);
void writer_free(struct writer *writer);

/* Blocks until the job is done or has failed, and fills in its outcome. */
void writer_run(struct writer *writer, struct job *job);

#endif
