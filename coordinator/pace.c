#include "coordinator/pace.h"

#include "base/clock.h"
#include "base/mem.h"
#include "coordinator/hold.h"
#include "coordinator/timeline.h"

#include <stdlib.h>

struct pace {
    struct control *control;
    const char *queue;
    struct timeline *timeline; /* NULL until something is due. */
    int64_t generation;        /* That it was made for. */
};

struct pace *pace_new(struct control *control, const char *queue)
{
    struct pace *pace = mem_zeroed(1, sizeof *pace);
    pace->control = control;
    pace->queue = queue;
    return pace;
}

void pace_free(struct pace *pace)
{
    if (pace != NULL) {
        timeline_free(pace->timeline);
        free(pace);
    }
}

static struct timeline *timeline_for(struct pace *pace, const struct group_view *view)
{
    if (pace->timeline == NULL) {
        pace->timeline = timeline_new(pace->control, view, pace->queue);
        pace->generation = view->generation;
    }
    return pace->timeline;
}

/* Not flushed: a power loss only sets the limit back, and it is found again from the queues. */
static bool replace_limit(struct control *control, const struct group_view *view,
                          const char *statement, lsn_t old, lsn_t lsn, struct error *err)
{
    if (!control_begin(control, view->name, SQL_WRITE_LAZY, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    bool ok = sql_exec(
        db, statement,
        SQL_ARGS(sql_text(view->name), sql_int(view->generation), sql_int(old), sql_int(lsn)), err);
    return control_finish(control, ok, ok && sql_changed(db) > 0, err);
}

/* From here on the time is an ordinary applyupto. */
static bool store_point(struct control *control, const struct group_view *view, lsn_t lsn,
                        struct error *err)
{
    if (!control_begin(control, view->name, SQL_WRITE, err)) {
        return false;
    }
    struct sql *db = control_sql(control);
    int64_t generation = 0;
    bool ok = sql_exec(db,
                       "UPDATE mcgparms SET applyupto_lsn = $4"
                       " WHERE mcgname = $1 AND generation = $2 AND cleared_lsn = $3",
                       SQL_ARGS(sql_text(view->name), sql_int(view->generation),
                                sql_int(view->cleared_lsn), sql_int(lsn)),
                       err) &&
              (sql_changed(db) == 0 || generation_raise(control, view->name, &generation, err));
    return control_finish(control, ok, true, err);
}

static bool clear_more(struct pace *pace, const struct group_view *view, bool *moved,
                       struct error *err)
{
    struct timeline_question question = {
        .until_us = view->applyupto_time_us, .bounded = true, .topic = TOPIC_APPLYUPTO};
    struct gate_reach reach;
    if (!gate_clearing_is_due(view, &question.after, &question.limit)) {
        return true;
    }
    if (!timeline_reach(timeline_for(pace, view), view, false, &question, &reach, err)) {
        return error_wrap(err, "looking for the time of applyupto");
    }
    struct gate_cut cut = gate_cut_at(&reach, question.after);
    *moved = cut.is_final || cut.lsn > question.after;
    if (cut.is_final) {
        return store_point(pace->control, view, cut.lsn, err);
    }
    return !*moved || replace_limit(pace->control, view,
                                    "UPDATE mcgparms SET cleared_lsn = $4"
                                    " WHERE mcgname = $1 AND generation = $2 AND cleared_lsn = $3",
                                    view->cleared_lsn, cut.lsn, err);
}

/* A round's time runs from its first transaction, so an idle gap costs no rounds. */
static bool find_round_end(struct timeline *timeline, const struct group_view *view,
                           struct timeline_question *question, lsn_t *end, struct error *err)
{
    struct gate_reach reach;
    question->topic = TOPIC_ROUND_START;
    question->until_us = INT64_MIN;
    if (!timeline_reach(timeline, view, true, question, &reach, err)) {
        return false;
    }
    if (gate_cut_at(&reach, question->after).is_final) {
        question->topic = TOPIC_ROUND_END;
        question->until_us = reach.late_time_us + view->settings.step_ms * US_PER_MS;
        if (!timeline_reach(timeline, view, true, question, &reach, err)) {
            return false;
        }
    }
    *end = gate_cut_at(&reach, question->after).lsn;
    return true;
}

static bool begin_round(struct pace *pace, const struct group_view *view, bool *moved,
                        struct error *err)
{
    struct timeline_question question = {.bounded = true};
    lsn_t end = LSN_NONE;
    if (!gate_round_is_due(view, &question.after, &question.limit)) {
        return true;
    }
    if (!find_round_end(timeline_for(pace, view), view, &question, &end, err)) {
        return error_wrap(err, "looking for the end of the next round");
    }
    *moved = end > question.after;
    return !*moved || replace_limit(pace->control, view,
                                    "UPDATE mcgparms SET step_lsn = $4"
                                    " WHERE mcgname = $1 AND generation = $2 AND step_lsn = $3",
                                    view->step_lsn, end, err);
}

bool pace_advance(struct pace *pace, const struct group_view *view, bool *moved, struct error *err)
{
    if (pace->generation != view->generation) {
        timeline_free(pace->timeline);
        pace->timeline = NULL;
    }
    bool cleared = false;
    bool begun = false;
    bool ok = clear_more(pace, view, &cleared, err) && begin_round(pace, view, &begun, err);
    *moved = ok && (cleared || begun);
    return ok;
}
