/* How groups and queues are set up, as JSON documents that hold no secret. Reads only the control
 * store. Each result is a new reference. */
#ifndef OPS_STATUS_DESCRIBE_H
#define OPS_STATUS_DESCRIBE_H

#include "coordinator/store/control.h"

#include <jansson.h>

/* An array, by name. */
json_t *describe_groups(struct control *control, struct error *err);

/* An array of the queues whose names match `glob`, by group and name. */
json_t *describe_queues(struct control *control, const char *glob, struct error *err);

json_t *describe_queue(struct control *control, const char *name, struct error *err);

/* The queue's channel; null if it has never had one. */
json_t *describe_channel(struct control *control, const char *queue, struct error *err);

#endif
