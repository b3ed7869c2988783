/* Stands in for what a failover writes to the control store. */
#include "tests/sim/control.h"

#include "base/mem.h"
#include "coordinator/store/phase.h"
#include "coordinator/store/switchover_state.h"

static bool announce(struct error *err)
{
    stored.group.generation++;
    return control_write_end(true, true, err);
}

STAND_IN(switchover_state_abandon);
bool sim_switchover_state_abandon(struct control *control, const char *group, struct error *err)
{
    (void)control, (void)group;
    return control_call(err);
}

STAND_IN(phase_close);
bool sim_phase_close(struct control *control, const char *group, struct error *err)
{
    (void)control, (void)group;
    if (!control_write_begin(SQL_WRITE, err)) {
        return false;
    }
    sim_trace("closes the group");
    stored.group.phase = stored.group.phase == GROUP_OPEN ? GROUP_CLOSING : stored.group.phase;
    return announce(err);
}

STAND_IN(phase_store_point);
bool sim_phase_store_point(struct control *control, const struct group_state *view,
                           const struct phase_point *point, struct error *err)
{
    (void)control, (void)view;
    if (!control_write_begin(SQL_WRITE, err)) {
        return false;
    }
    if (stored.group.phase != GROUP_CLOSING) {
        sim_fail("a point is stored for a group that is not closing");
    }
    sim_trace("stores the point %" PRI_LSN, point->lsn);
    stored.group.phase = GROUP_FAILED_OVER;
    stored.group.failover_lsn = point->lsn;
    stored.forced = point->forced_reason != NULL;
    return announce(err);
}

STAND_IN(phase_load_point);
bool sim_phase_load_point(struct control *control, const struct group_state *view,
                          struct phase_point *point, struct error *err)
{
    (void)control;
    sim_count(EVENT_failover_repeated);
    *point = (struct phase_point){
        .lsn = view->failover_lsn,
        .forced_reason = stored.forced ? mem_strdup("it was forced") : NULL,
        .stranded = mem_zeroed(view->queue_count, sizeof *point->stranded),
    };
    return control_call(err);
}

STAND_IN(phase_store_verdict);
bool sim_phase_store_verdict(struct control *control, const char *group,
                             const struct verdict *verdict, struct error *err)
{
    (void)control, (void)group, (void)verdict;
    return control_write_begin(SQL_WRITE, err) && announce(err);
}

STAND_IN(phase_finish);
bool sim_phase_finish(struct control *control, const char *group, struct error *err)
{
    (void)control, (void)group;
    return control_write_begin(SQL_WRITE, err) && announce(err);
}

STAND_IN(phase_set_position);
bool sim_phase_set_position(struct control *control, const char *group, const char *queue,
                            const struct phase_position *position, struct error *err)
{
    (void)control, (void)group;
    if (!control_write_begin(SQL_WRITE, err)) {
        return false;
    }
    struct queue_state *row = &stored.queues[control_index(queue)];
    row->epoch++;
    row->max_cmt_lsn = position->complete_lsn;
    row->applied_lsn = row->dispatched_lsn = position->applied_lsn;
    return announce(err);
}

STAND_IN(phase_open);
bool sim_phase_open(struct control *control, const char *group, const char *diverged,
                    struct error *err)
{
    (void)control, (void)group;
    if (!control_write_begin(SQL_WRITE, err)) {
        return false;
    }
    if (diverged != NULL) {
        sim_fail("a failover has reopened a group that had its point");
    }
    stored.group.phase = GROUP_OPEN;
    stored.group.step_lsn = LSN_NONE;
    return announce(err);
}
