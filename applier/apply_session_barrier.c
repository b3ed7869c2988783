/* Brings a session to each barrier, and through it: see coordinator/rules/barrier.h. */
#include "applier/apply_session_state.h"

#include "base/clock.h"
#include "coordinator/rules/barrier.h"

/* The queue that it has to wait for, or NULL. A drain has every queue that can still move. A marker
 * that is to be skipped does not wait, since its carrier may be gone. */
static const struct queue_state *find_awaited(const struct apply_session *session,
                                              const struct work *barrier)
{
    const struct group_state *group = *session->group_state;
    if (session->role == SESSION_DRAIN) {
        return NULL;
    }
    if (barrier->barrier == BARRIER_WHOLE) {
        return barrier_waits_for(group, session->own->row, barrier->lsn);
    }
    bool may_pass = barrier_is_applied(group, barrier->lsn) ||
                    group_state_skips(session->rows[barrier->queue], barrier->lsn);
    return may_pass ? NULL : &group->queues[0];
}

void apply_session_heed_barrier(struct apply_session *session, struct schedule_rules *rules)
{
    const struct work *barrier = scheduler_next_barrier(session->scheduler);
    int64_t since_us = session->barrier_since_us;
    session->barrier_since_us = 0;
    session->barrier_awaits = NULL;
    if (barrier == NULL || barrier->lsn > rules->limit) {
        return;
    }
    rules->limit = barrier->lsn - 1;
    rules->eager = true;
    if (!dispatcher_state(session->dispatcher)->claimed ||
        scheduler_watermark(session->scheduler) < rules->limit) {
        return;
    }
    const struct queue_state *awaited = find_awaited(session, barrier);
    if (awaited != NULL) {
        session->barrier_awaits = awaited->name;
        return;
    }
    session->barrier_since_us = since_us != 0 ? since_us : clock_monotonic_us();
    session->context.has_every_queue = session->queue_count == (*session->group_state)->queue_count;
    rules->limit = barrier->lsn;
    rules->in_order = true;
    rules->overlaps = false;
}

void apply_session_report_barrier(struct apply_session *session)
{
    const struct work *barrier = scheduler_next_barrier(session->scheduler);
    bool is_reached = barrier != NULL && session->had_claim &&
                      scheduler_watermark(session->scheduler) >= barrier->lsn - 1;
    struct statement_summary statement = replay_notice_read(&session->context.replaying);
    reporter_barrier(session->own->reporter, session->own->row,
                     is_reached ? barrier->lsn : LSN_NONE,
                     is_reached && statement.text[0] != '\0' ? statement.text : NULL);
}
