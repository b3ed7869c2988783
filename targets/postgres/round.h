/* What a round checks and records for each of its queues. Neither call waits for an answer. */
#ifndef TARGETS_POSTGRES_ROUND_H
#define TARGETS_POSTGRES_ROUND_H

#include "targets/postgres/connection.h"

/* Takes the queues' locks, and refuses the round if an epoch is over. */
bool pg_round_send_epochs(struct target *target, struct error *err);

/* Records a step for each queue, and refuses the round unless the one before it has committed. */
bool pg_round_send_steps(struct target *target, const struct round_step *steps, struct error *err);

#endif
