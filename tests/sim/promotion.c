#include "tests/sim/promotion.h"

#include "coordinator/rules/fork.h"
#include "tests/sim/control.h"
#include "tests/sim/queues.h"
#include "tests/sim/source.h"

/* Each change goes to another queue, so one that keeps any of the old history gets it twice or
 * never. */
static void rewrite_above(lsn_t fork_lsn)
{
    for (int i = 0; i < history.change_count; i++) {
        struct planned_change *change = &history.changes[i];
        if (source_lsn(change->transaction) > fork_lsn) {
            change->queue = change->home = (change->home + 1) % (int)stored.group.queue_count;
        }
    }
}

void promotion_play(void)
{
    kernel_kill_all(source_produce, true);
    while (kernel_is_running(source_produce)) {
        kernel_wait(0, US_PER_MS);
    }
    lsn_t lsns[MOST_QUEUES] = {0};
    for (size_t i = 0; i < stored.group.queue_count; i++) {
        lsns[i] = queues_received_lsn((int)i);
    }
    lsn_t fork_lsn = lsns[sim_random((int64_t)stored.group.queue_count)] + 5 * (sim_random(4) - 1);
    struct error err;
    struct group_state group = stored.group;
    group.queues = stored.queues;
    if (fork_check(&group, &(struct fork_facts){.queue_lsns = lsns}, fork_lsn, &err)) {
        sim_count(EVENT_promotion_followed);
        rewrite_above(fork_lsn);
    } else {
        sim_count(EVENT_promotion_refused);
    }
}
