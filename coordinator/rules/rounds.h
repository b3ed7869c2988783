/* Which queues commit together. No I/O.
 *
 * In mode=atomic the synchronized queues share rounds: one target transaction takes them all from
 * one source LSN to another. Any other queue has rounds of its own. */
#ifndef COORDINATOR_RULES_ROUNDS_H
#define COORDINATOR_RULES_ROUNDS_H

#include "coordinator/rules/group_state.h"

/* Whether the group's leader applies the queue. */
bool rounds_include(const struct group_state *group, const struct queue_state *queue);

/* Whether every commit of one is a commit of the other. A queue shares its own rounds. */
bool rounds_are_shared(const struct group_state *group, const struct queue_state *queue,
                       const struct queue_state *other);

/* Another queue of the same rounds that is paused, stopped or loading; or NULL. */
const struct queue_state *rounds_halted_sibling(const struct group_state *group,
                                                const struct queue_state *queue);

#endif
