#include "coordinator/time_limits.h"

#include "base/clock.h"
#include "base/mem.h"
#include "coordinator/store/generation.h"
#include "coordinator/store/group_state.h"
#include "coordinator/time_to_lsn.h"

#include <stdlib.h>

struct time_limits {
    struct control *control;
    const char *queue;
    struct time_to_lsn *time_index; /* NULL until something is due. */
    int64_t generation;             /* That it was made for. */
};

struct time_limits *time_limits_new(struct control *control, const char *queue)
{
    struct time_limits *time_limits = mem_zeroed(1, sizeof *time_limits);
    time_limits->control = control;
    time_limits->queue = queue;
    return time_limits;
}

void time_limits_free(struct time_limits *time_limits)
{
    if (time_limits != NULL) {
        time_to_lsn_free(time_limits->time_index);
        free(time_limits);
    }
}

static struct time_to_lsn *time_index_for(struct time_limits *time_limits,
                                          const struct group_state *group)
{
    if (time_limits->time_index == NULL) {
        time_limits->time_index = time_to_lsn_new(time_limits->control, group, time_limits->queue);
        time_limits->generation = group->generation;
    }
    return time_limits->time_index;
}

/* Not flushed: a power loss only sets the limit back, and it is found again from the queues. */
static bool replace_limit(struct control *control, const struct group_state *group,
                          const char *statement, lsn_t old, lsn_t lsn, struct error *err)
{
    if (!control_begin(control, group->name, SQL_WRITE_LAZY, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    bool ok = sql_exec(
        db, statement,
        SQL_ARGS(sql_text(group->name), sql_int(group->generation), sql_int(old), sql_int(lsn)),
        err);
    return control_finish(control, ok, ok && sql_changed(db) > 0, err);
}

/* From here on the time is an ordinary applyupto. */
static bool store_point(struct control *control, const struct group_state *group, lsn_t lsn,
                        struct error *err)
{
    if (!control_begin(control, group->name, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    int64_t generation = 0;
    bool ok = sql_exec(db,
                       "UPDATE mcgparms SET applyupto_lsn = $4"
                       " WHERE mcgname = $1 AND generation = $2 AND cleared_lsn = $3",
                       SQL_ARGS(sql_text(group->name), sql_int(group->generation),
                                sql_int(group->cleared_lsn), sql_int(lsn)),
                       err) &&
              (sql_changed(db) == 0 || generation_raise(control, group->name, &generation, err));
    return control_finish(control, ok, true, err);
}

static bool clear_more(struct time_limits *time_limits, const struct group_state *group,
                       bool *moved, struct error *err)
{
    struct time_to_lsn_question question = {
        .until_us = group->applyupto_time_us, .bounded = true, .topic = TOPIC_APPLYUPTO};
    struct gate_time_bound time_bound;
    if (!gate_clearing_is_due(group, &question.after, &question.limit)) {
        return true;
    }
    if (!time_to_lsn_scan_group(time_index_for(time_limits, group), group, false, &question,
                                &time_bound, err)) {
        return error_wrap(err, "finding the LSN for the time in applyupto");
    }
    struct gate_cut cut = gate_cut_at(&time_bound, question.after);
    *moved = cut.is_final || cut.lsn > question.after;
    if (cut.is_final) {
        return store_point(time_limits->control, group, cut.lsn, err);
    }
    return !*moved || replace_limit(time_limits->control, group,
                                    "UPDATE mcgparms SET cleared_lsn = $4"
                                    " WHERE mcgname = $1 AND generation = $2 AND cleared_lsn = $3",
                                    group->cleared_lsn, cut.lsn, err);
}

/* A round's time runs from its first transaction, so an idle gap costs no rounds. */
static bool find_round_end(struct time_to_lsn *time_index, const struct group_state *group,
                           struct time_to_lsn_question *question, lsn_t *end, struct error *err)
{
    struct gate_time_bound time_bound;
    question->topic = TOPIC_ROUND_START;
    question->until_us = INT64_MIN;
    if (!time_to_lsn_scan_group(time_index, group, true, question, &time_bound, err)) {
        return false;
    }
    if (gate_cut_at(&time_bound, question->after).is_final) {
        question->topic = TOPIC_ROUND_END;
        question->until_us = time_bound.late_time_us + group->settings.step_ms * US_PER_MS;
        if (!time_to_lsn_scan_group(time_index, group, true, question, &time_bound, err)) {
            return false;
        }
    }
    *end = gate_cut_at(&time_bound, question->after).lsn;
    return true;
}

static bool begin_round(struct time_limits *time_limits, const struct group_state *group,
                        bool *moved, struct error *err)
{
    struct time_to_lsn_question question = {.bounded = true};
    lsn_t end = LSN_NONE;
    if (!gate_round_is_due(group, &question.after, &question.limit)) {
        return true;
    }
    if (!find_round_end(time_index_for(time_limits, group), group, &question, &end, err)) {
        return error_wrap(err, "looking for the end of the next round");
    }
    *moved = end > question.after;
    return !*moved || replace_limit(time_limits->control, group,
                                    "UPDATE mcgparms SET step_lsn = $4"
                                    " WHERE mcgname = $1 AND generation = $2 AND step_lsn = $3",
                                    group->step_lsn, end, err);
}

bool time_limits_advance(struct time_limits *time_limits, const struct group_state *group,
                         bool *moved, struct error *err)
{
    if (time_limits->generation != group->generation) {
        time_to_lsn_free(time_limits->time_index);
        time_limits->time_index = NULL;
    }
    bool cleared = false;
    bool begun = false;
    bool ok = clear_more(time_limits, group, &cleared, err) &&
              begin_round(time_limits, group, &begun, err);
    *moved = ok && (cleared || begun);
    return ok;
}
