/* The parts of a turn, shared by the file that assembles them and those that drive them. */
#ifndef APPLIER_TURN_STATE_H
#define APPLIER_TURN_STATE_H

#include "applier/applier.h"
#include "applier/dispatcher.h"
#include "applier/read/feeder.h"
#include "applier/reporter.h"
#include "coordinator/pace.h"

struct turn {
    struct control *control;
    const struct applier_options *options;
    struct group_view **view;
    const struct queue_view *row; /* Ours, in the view. */
    char *group;
    char *target; /* As stored when the turn began. */

    struct arena arena;
    struct agent_context context;
    struct queue *queue;
    struct latency *latency;
    struct scheduler *scheduler;
    struct browser *browser;
    struct feeder *feeder;
    struct dispatcher *dispatcher;
    struct reporter *reporter;
    struct pace *pace;

    struct publication position;
    struct gate_limit gate;
    lsn_t last_read_lsn; /* Of a transaction, not of a heartbeat. */
    bool read_to_end;
    bool had_claim;
    bool was_rerouting;
    bool cut_off; /* From a store with leases: whoever changes the group does not wait for us. */
    bool pace_failed; /* And that has been logged. */
    bool drop_failed;
    int64_t drop_due_us;

    /* The stops of this turn, until resume; ERROR_NONE if there is none. */
    struct error damage;  /* Of the queue: nothing past it is published. */
    struct error refusal; /* By the target: nothing is applied. */
    bool damage_stored;
};

static inline bool turn_is_finite(const struct turn *turn)
{
    return turn->options->mode != APPLIER_FOLLOW;
}

static inline bool turn_is_loading(const struct turn *turn)
{
    return turn->row->loading && turn->options->mode != APPLIER_DRAIN;
}

/* Drives the parts until the turn is over. */
bool turn_loop(struct turn *turn, struct error *err);

#endif
