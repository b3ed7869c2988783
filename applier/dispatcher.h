/* Keeps the target busy: claims it, hands the scheduler's batches to agents, and decides what each
 * outcome means.
 *
 * Nothing is dispatched without a claim. The claim is given up whenever the target's state is in
 * doubt: after a lost connection, when a commit may or may not have happened, or a fence. The next
 * claim shuts out whatever was still in flight and reads the truth. */
#ifndef APPLIER_DISPATCHER_H
#define APPLIER_DISPATCHER_H

#include "applier/common/job.h"
#include "applier/schedule/retention.h"
#include "applier/schedule/scheduler.h"
#include "coordinator/rules/group_state.h"

struct dispatcher;

struct dispatch_state {
    bool claimed;
    bool busy;            /* An agent has a job. */
    bool applying;        /* An agent has a batch. */
    lsn_t dispatched_lsn; /* The highest in flight, or of a commit that went unanswered. */
    struct retention retention;
    int64_t transactions; /* Of the applier's own queue, applied so far. */
    int64_t rows;
    int64_t sibling_transactions;

    struct error trouble;    /* What is being retried; ERROR_NONE if nothing is. */
    int64_t fruitless_us;    /* How long every attempt has failed; 0 if the last did not. */
    int64_t locked_since_us; /* If the trouble is a lock that is waited for in vain; else 0. */

    /* A queue must stop; ERROR_NONE if none need. Nothing is dispatched until the caller has
     * taken it over with dispatcher_clear_stop. */
    struct error stop;
    size_t stop_queue;
    lsn_t stop_lsn; /* The transaction to blame, or LSN_NONE. */

    bool went_back; /* The target has lost work that it had committed: start again. */
};

/* Borrows the pointers. There is a latency for each of the context's queues. */
struct dispatcher *dispatcher_new(struct agent_context *context, struct scheduler *scheduler,
                                  struct latency *const *latencies, struct error *err);
void dispatcher_free(struct dispatcher *dispatcher);

/* Readable when there is something to collect. */
int dispatcher_fd(const struct dispatcher *dispatcher);

/* Takes back finished jobs. */
void dispatcher_collect(struct dispatcher *dispatcher);

/* Takes back every job, cancelling those that do not end soon. Dispatch nothing afterwards. */
void dispatcher_wind_down(struct dispatcher *dispatcher);

/* Call it before dispatching, and whenever the settings may have changed. */
void dispatcher_configure(struct dispatcher *dispatcher, const struct settings *settings,
                          size_t agents);

/* Starts what can be started. `rows` has each queue's skips and conflict policy. Lowers *wake_us if
 * time alone will allow more. */
void dispatcher_dispatch(struct dispatcher *dispatcher, const struct settings *settings,
                         const struct queue_state *const *rows, const struct schedule_rules *rules,
                         int64_t now_us, int64_t *wake_us);

const struct dispatch_state *dispatcher_state(const struct dispatcher *dispatcher);
void dispatcher_clear_stop(struct dispatcher *dispatcher);

/* Makes it claim the target again before the next batch, and so read it afresh. */
void dispatcher_give_up_claim(struct dispatcher *dispatcher);

#endif
