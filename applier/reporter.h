/* Everything that an applier's own thread writes to the control store.
 *
 * The control store may be down or locked, and the applier outlives that: what could not be written
 * is tried again at a later call. Only a lost claim is final. */
#ifndef APPLIER_REPORTER_H
#define APPLIER_REPORTER_H

#include "applier/schedule/latency.h"
#include "coordinator/rules/gate.h"
#include "coordinator/store/group_state.h"

struct reporter;

/* For one queue. Borrows the pointers. */
struct reporter *reporter_new(struct control *control, const struct publisher *publisher,
                              struct latency *latency, enum monitor_rows rows);
void reporter_free(struct reporter *reporter);

/* Whether `now` says anything new of what is applied. */
bool reporter_has_progress(const struct queue_position *old, const struct queue_position *now);

/* Writes mcgsync, unless it already says the same. */
void reporter_position(struct reporter *reporter, const struct queue_position *position);

/* Writes what the rounds have applied of the other queues. False if that could not be stored. */
bool reporter_round(struct reporter *reporter, const struct round_position *position);

/* A server that crashes forgets what was not flushed. If `row` shows that, it is written again. */
void reporter_compare(struct reporter *reporter, const struct queue_state *row);

/* Shows what is being retried, or with ERROR_NONE that nothing is. */
void reporter_trouble(struct reporter *reporter, const struct error *trouble);

/* False if the stop could not be stored. */
bool reporter_stop(struct reporter *reporter, lsn_t lsn, const struct error *cause);

/* After each decision of the gate: what was read since the last, and the sibling that now keeps a
 * transaction waiting, or NULL. */
void reporter_gate(struct reporter *reporter, int64_t trans_delayed, int64_t frames_swept,
                   const char *waiting_for, int64_t now_us);

/* Writes the monitor rows if the interval is over, or if `final`. Returns when the next are due. */
int64_t reporter_monitor(struct reporter *reporter, const struct group_state *group,
                         const struct queue_state *queue, bool final, int64_t now_us);

/* Notes that the control store could not be read. */
void reporter_failed(struct reporter *reporter, const struct error *err);

/* The failure of the latest use of the control store; ERROR_NONE if it went well. */
const struct error *reporter_error(const struct reporter *reporter);

/* publish_barrier, unless `row` says the same already. */
void reporter_barrier(struct reporter *reporter, const struct queue_state *row, lsn_t lsn,
                      const char *statement);

#endif
