#include "coordinator/rules/fork.h"

#include "base/lsn_text.h"
#include "coordinator/rules/applied.h"

bool fork_check(const struct group_state *group, const struct fork_facts *facts, lsn_t fork_lsn,
                struct error *err)
{
    lsn_t highest = facts->copy_lsn;
    const char *holder = NULL;
    for (size_t i = 0; i < group->queue_count; i++) {
        const struct queue_state *queue = &group->queues[i];
        lsn_t lsn = facts->queue_lsns != NULL ? facts->queue_lsns[i] : queue->max_cmt_lsn;
        lsn = lsn_max(lsn, applied_as_published(queue));
        if (lsn >= highest) {
            highest = lsn;
            holder = queue->name;
        }
    }
    if (highest <= fork_lsn) {
        return true;
    }
    error_record(err, ERROR_INCONSISTENT,
                 "the source was promoted or restored, and its timeline forks at LSN %s, but %s%s "
                 "has the old timeline through LSN %s",
                 lsn_text(fork_lsn).text, holder != NULL ? "queue " : "a load",
                 holder != NULL ? holder : "", lsn_text(highest).text);
    return error_hint(err,
                      "the target may have transactions that the source has lost: keep them with "
                      "lockstep failover %s, or give them up with: lockstep verify %s --repair",
                      group->name, group->name);
}
