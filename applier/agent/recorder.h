/* Gathers an agent's exceptions, so that many share one durable write to the control store. */
#ifndef APPLIER_AGENT_RECORDER_H
#define APPLIER_AGENT_RECORDER_H

#include "applier/common/job.h"
#include "coordinator/store/exceptions.h"

struct recorder;

struct recorder *recorder_new(const struct agent_context *context);
void recorder_free(struct recorder *recorder);

/* Copies `exception`, taking its table and change from `change` unless that is NULL. It may flush.
 * Failures are ERROR_FENCED or transient: they are not the change's fault. */
bool recorder_add(struct recorder *recorder, struct exception exception,
                  const struct change *change, struct error *err);
bool recorder_flush(struct recorder *recorder, struct error *err);

/* Forgets what has not been flushed. */
void recorder_discard(struct recorder *recorder);

#endif
