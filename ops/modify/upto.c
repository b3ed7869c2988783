#include "ops/modify/upto.h"

#include "base/lsn_text.h"
#include "base/timestamp.h"
#include "coordinator/stores.h"
#include "coordinator/time_to_lsn.h"
#include "ops/common/target_progress.h"

static bool check_lsn(const struct group_state *group, lsn_t lsn, lsn_t floor, struct error *err)
{
    if (lsn >= floor) {
        return true;
    }
    error_set(err, ERROR_INPUT,
              "applyupto=%s is below what is applied, copied or in flight: the lowest "
              "possible is LSN %s",
              lsn_text(lsn).text, lsn_text(floor).text);
    return error_hint(err, "to stop there, run: lockstep modify %s applyupto=%s", group->name,
                      lsn_text(floor).text);
}

/* What the queues know of the floor. */
struct footing {
    int64_t newest_us;  /* The latest source time at or below it; 0 if none is known. */
    lsn_t received_lsn; /* By every queue. */
};

static bool read_footing(struct control *control, struct time_to_lsn *time_index,
                         const struct group_state *group, lsn_t floor, struct footing *footing,
                         struct error *err)
{
    *footing = (struct footing){.received_lsn = LSN_MAX};
    for (size_t i = 0; i < group->queue_count; i++) {
        const char *name = group->queues[i].name;
        struct queue *queue = time_to_lsn_queue(time_index, group, i, err);
        /* Of a store on another host only the end is known, so that has to do. */
        struct queue_info info = {.complete_lsn = group->queues[i].max_cmt_lsn};
        int64_t time_us = floor != LSN_NONE ? group->queues[i].max_cmt_time_us : 0;
        if (queue == NULL && !stores_is_elsewhere(control, &group->queues[i])) {
            return false;
        }
        if (queue != NULL &&
            (!queue_info(queue, &info, err) || !time_to_lsn_newest(queue, floor, &time_us, err))) {
            return error_wrap(err, "queue %s", name);
        }
        if (info.complete_lsn < floor) {
            error_set(err, ERROR_INPUT,
                      "the group is applied or copied up to LSN %s, but queue %s has "
                      "received only through LSN %s, so the time there is not known",
                      lsn_text(floor).text, name, lsn_text(info.complete_lsn).text);
            return error_hint(err, "try again once it has caught up, or give applyupto an LSN");
        }
        footing->newest_us = time_us > footing->newest_us ? time_us : footing->newest_us;
        footing->received_lsn = lsn_min(footing->received_lsn, info.complete_lsn);
    }
    /* Only a copy gets there with no message to date it, and it was taken before now. */
    if (floor != LSN_NONE && footing->newest_us == 0) {
        footing->newest_us = control_now_us(control);
    }
    return true;
}

static bool check_time(const struct group_state *group, int64_t time_us, lsn_t floor,
                       int64_t newest_us, struct error *err)
{
    if (time_us >= newest_us) {
        return true;
    }
    error_set(err, ERROR_INPUT,
              "applyupto=%s is before what is applied, copied or in flight: the lowest possible is "
              "%s, at LSN %s",
              timestamp_iso(time_us).text, timestamp_iso(newest_us).text, lsn_text(floor).text);
    return error_hint(err, "to stop there, run: lockstep modify %s applyupto=%s", group->name,
                      lsn_text(floor).text);
}

/* It reads only a slice, since the group is frozen meanwhile. The appliers read the rest. */
static bool plan_time(struct control *control, struct time_to_lsn *time_index,
                      const struct group_state *group, lsn_t floor, struct applyupto *upto,
                      struct error *err)
{
    struct footing footing;
    if (!read_footing(control, time_index, group, floor, &footing, err) ||
        !check_time(group, upto->time_us, floor, footing.newest_us, err)) {
        return false;
    }
    const struct time_to_lsn_question question = {
        .after = floor,
        .limit = group->queue_count > 0 ? footing.received_lsn : floor,
        .until_us = upto->time_us,
        .bounded = true,
    };
    struct gate_time_bound time_bound;
    if (!time_to_lsn_scan_group(time_index, group, false, &question, &time_bound, err)) {
        return false;
    }
    struct gate_cut cut = gate_cut_at(&time_bound, floor);
    upto->cleared_lsn = cut.lsn;
    upto->lsn = cut.is_final ? cut.lsn : LSN_MAX;
    return true;
}

bool upto_plan(struct control *control, struct hold *hold, const struct group_state *group,
               struct applyupto *upto, struct error *err)
{
    lsn_t floor = LSN_NONE;
    for (size_t i = 0; i < group->queue_count; i++) {
        floor = lsn_max(floor, group->queues[i].applied_lsn);
    }
    if (!target_progress_target_is_absent(control, group) && !hold_floor(hold, &floor, err)) {
        return false;
    }
    if (upto->time_us == 0) {
        return check_lsn(group, upto->lsn, floor, err);
    }
    struct time_to_lsn *time_index = time_to_lsn_new(control, group, NULL);
    bool ok = plan_time(control, time_index, group, floor, upto, err);
    time_to_lsn_free(time_index);
    return ok;
}
