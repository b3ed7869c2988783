/* Gathers an agent's exceptions, so that many share one durable write to the control store. */
#ifndef APPLIER_AGENT_EXCEPTION_BUFFER_H
#define APPLIER_AGENT_EXCEPTION_BUFFER_H

#include "applier/common/job.h"
#include "coordinator/store/exceptions.h"

struct exception_buffer;

struct exception_buffer *exception_buffer_new(const struct agent_context *context);
void exception_buffer_free(struct exception_buffer *exceptions);

/* Copies `exception`, taking its table and change from `change` unless that is NULL. It may flush.
 * Failures are ERROR_FENCED or transient: they are not the change's fault. */
bool exception_buffer_add(struct exception_buffer *exceptions, struct exception exception,
                          const struct change *change, struct error *err);
bool exception_buffer_flush(struct exception_buffer *exceptions, struct error *err);

/* Forgets what has not been flushed. */
void exception_buffer_discard(struct exception_buffer *exceptions);

#endif
