/* Opens the stores that a group state names. Errors say which group or queue they concern. */
#ifndef COORDINATOR_STORES_H
#define COORDINATOR_STORES_H

#include "coordinator/store/group_state.h"
#include "queue/queue.h"
#include "targets/target.h"

struct queue *stores_open_queue(const struct control *control, const struct group_state *group,
                                const struct queue_state *queue, int timeout_ms, struct error *err);

/* Opens the queue just long enough to ask where it stands. */
bool stores_queue_info(const struct control *control, const struct group_state *group,
                       const struct queue_state *queue, int timeout_ms, struct queue_info *info,
                       struct error *err);

/* Fails if `info` is of another file than the one that the queue's running applier has. */
bool stores_check_same_file(struct control *control, const struct queue_state *queue,
                            const struct queue_info *info, struct error *err);

/* Begins an applier's complaint about another queue than its own. */
#define STORES_SIBLING_UNREADABLE "mode=atomic needs an applier that can read every queue"

/* For a queue that could not be opened: whether its applier, which may be on another host, is
 * running and has no complaint about it. What it has published then stands in for the store. */
bool stores_is_elsewhere(struct control *control, const struct queue_state *queue);

/* False too if the target's URL cannot be followed from here. */
bool stores_target_is_receiver(const struct control *control, const struct group_state *group);

/* For a command that has to read the target: ERROR_INPUT if that is a receiver. */
bool stores_check_target_is_database(const struct control *control, const struct group_state *group,
                                     struct error *err);

struct target *stores_open_target(const struct control *control, const struct group_state *group,
                                  bool read_only, int timeout_ms, struct error *err);

/* What a server gets for the answer to a short question, on top of the wait for a lock. */
#define STORES_ANSWER_MS 3000

/* Read-only, for short questions: a target that is slower than that is ERROR_UNAVAILABLE. */
struct target *stores_open_target_briefly(const struct control *control,
                                          const struct group_state *group, int timeout_ms,
                                          struct error *err);

/* For an applier: opens another queue of its group, if the store here is the one that the queue's
 * own applier reads. */
struct queue *stores_open_sibling(struct control *control, const struct group_state *group,
                                  const struct queue_state *row, int timeout_ms,
                                  struct queue_info *info, struct error *err);

#endif
