/* How a committed batch gets its name, and becomes visible. `target`'s context is the folder. */
#ifndef TARGETS_DIR_OUTBOX_H
#define TARGETS_DIR_OUTBOX_H

#include "targets/receiver/receiver.h"

bool outbox_reserve(struct target *target, const struct receiver_batch *batch, struct error *err);
bool outbox_publish(struct target *target, struct error *err);

#endif
