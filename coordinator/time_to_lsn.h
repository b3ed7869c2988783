/* Turns source times into LSNs, by reading a group's queues. It changes no queue, so it can run
 * beside producers and appliers. */
#ifndef COORDINATOR_TIME_TO_LSN_H
#define COORDINATOR_TIME_TO_LSN_H

#include "coordinator/rules/gate.h"
#include "coordinator/store/group_state.h"
#include "coordinator/store/time_postings.h"
#include "queue/queue.h"

/* How far one queue stays at or before the time. What has been dropped is taken to. With a limit
 * of LSN_MAX, reading to the end answers for every LSN. A failure leaves what was found so far. */
bool time_to_lsn_scan(struct queue *queue, const struct time_to_lsn_question *question,
                      struct gate_time_bound *time_bound, struct error *err);

/* The latest source time that the queue knows of at or below `lsn`; 0 if there is none. */
bool time_to_lsn_newest(struct queue *queue, lsn_t lsn, int64_t *time_us, struct error *err);

/* A group's queues, each opened when it is first read. */
struct time_to_lsn;

/* Borrows `control`. Good for group states of the same generation. `own` is the queue that the
 * caller applies, or NULL. */
struct time_to_lsn *time_to_lsn_new(struct control *control, const struct group_state *group,
                                    const char *own);
void time_to_lsn_free(struct time_to_lsn *time_index);

/* NULL if it cannot be opened. */
struct queue *time_to_lsn_queue(struct time_to_lsn *time_index, const struct group_state *group,
                                size_t index, struct error *err);

/* time_to_lsn_scan of what each queue, or each synchronized one, has yet to apply, merged. Where
 * appliers can be on several hosts, a sibling that cannot be opened is taken at its applier's word
 * (coordinator/store/time_postings.h), and the caller's own answer is posted in return. */
bool time_to_lsn_scan_group(struct time_to_lsn *time_index, const struct group_state *group,
                            bool only_synchronized, const struct time_to_lsn_question *question,
                            struct gate_time_bound *time_bound, struct error *err);

#endif
