#include "applier/turn.h"

#include "applier/turn_stops.h"
#include "base/crash.h"
#include "base/mem.h"
#include "coordinator/stores.h"

#include <stdio.h>
#include <stdlib.h>

#define QUEUE_TIMEOUT_MS 5000

static bool open_stores(struct turn *turn, struct queue_info *info, struct error *err)
{
    const struct group_view *view = *turn->view;
    turn->queue = stores_open_queue(turn->control, view, turn->row, QUEUE_TIMEOUT_MS, err);
    return turn->queue != NULL && queue_claim_reader(turn->queue, err) &&
           CRASH_POINT("apply.claimed_queue") && queue_info(turn->queue, info, err) &&
           control_resolve(turn->control, turn->row->store, &turn->context.store, err) &&
           control_resolve(turn->control, view->target, &turn->context.target, err);
}

static void note_truncation(struct turn *turn, const struct queue_info *info)
{
    struct error cause;
    error_record(&cause, ERROR_INCONSISTENT,
                 "%s has been truncated: it was complete through LSN %" PRI_LSN,
                 turn->context.store.display, turn->row->max_cmt_lsn);
    error_record_hint(&cause, "have what is missing sent again");
    turn_note_damage(turn, &cause, info->complete_lsn);
}

static bool assemble(struct turn *turn, struct error *err)
{
    struct publisher *publisher = &turn->context.publisher;
    if (!publish_claim(turn->control, publisher, err)) {
        return false;
    }
    CRASH_POINT("apply.claimed_control");
    struct queue_info info;
    if (!open_stores(turn, &info, err)) {
        struct error ignored;
        publish_trouble(turn->control, publisher, err, &ignored);
        return false;
    }
    const struct queue_view *row = turn->row;
    /* What the last applier published stands while the browser checks its way back up to it, so
     * that a restart does not drag the group's safe LSN down. */
    bool stands = row->max_cmt_lsn <= info.complete_lsn;
    turn->position = (struct publication){
        .max_cmt_lsn = stands ? row->max_cmt_lsn : LSN_NONE,
        .max_cmt_time_us = stands ? row->max_cmt_time_us : 0,
        .applied_lsn = row->applied_lsn,
        .dispatched_lsn = row->dispatched_lsn,
        .generation = row->applier_generation,
    };
    if (!stands && queue_traits(turn->queue).may_lose_end && turn->options->mode != APPLIER_DRAIN) {
        note_truncation(turn, &info);
    }
    turn->pace = pace_new(turn->control, turn->options->queue);
    turn->latency = latency_new();
    turn->scheduler = scheduler_new(turn->latency);
    turn->browser = browser_new(turn->queue, &info);
    turn->feeder = feeder_new(turn->queue, turn->browser, turn->context.tables, turn->scheduler,
                              row->start_lsn);
    turn->reporter = reporter_new(turn->control, publisher, turn->latency);
    turn->dispatcher = dispatcher_new(&turn->context, turn->scheduler, turn->latency,
                                      row->start_lsn, info.deleted_lsn, err);
    return turn->dispatcher != NULL;
}

static void add_to_report(const struct turn *turn, struct applier_report *report)
{
    const struct dispatch_state *state = dispatcher_state(turn->dispatcher);
    report->transactions += state->transactions;
    report->rows += state->rows;
    report->max_cmt_lsn = turn->position.max_cmt_lsn;
    report->applied_lsn = turn->position.applied_lsn;
    if (turn->row != NULL) {
        struct gate_limit gate = gate_limit_for(*turn->view, turn->row);
        report->held_by = gate.cause;
        snprintf(report->waiting_for, sizeof report->waiting_for, "%s",
                 gate.waiting_for != NULL ? gate.waiting_for : "");
    }
}

static void take_apart(struct turn *turn)
{
    dispatcher_free(turn->dispatcher);
    pace_free(turn->pace);
    reporter_free(turn->reporter);
    feeder_free(turn->feeder);
    browser_free(turn->browser);
    scheduler_free(turn->scheduler);
    latency_free(turn->latency);
    queue_free(turn->queue);
    table_set_free(turn->context.tables);
    table_copies_free(&turn->context.copies);
    url_free(&turn->context.store);
    url_free(&turn->context.target);
    ordering_basis_free(turn->context.orderings);
    arena_free(&turn->arena);
    free(turn->target);
    free(turn->group);
}

bool turn_run(struct control *control, struct group_view **view,
              const struct applier_options *options, struct applier_report *report,
              struct error *err)
{
    struct turn turn = {
        .control = control,
        .options = options,
        .view = view,
        .row = view_queue(*view, options->queue),
        .group = mem_strdup((*view)->name),
        .target = mem_strdup((*view)->target),
        .context = {.control = control, .tables = table_set_new()},
    };
    turn.context.publisher = (struct publisher){.group = turn.group, .queue = options->queue};
    turn.context.mirrors_source = stores_source_is_postgres(*view);
    turn.context.ignored = object_list_copy(&(*view)->ignored_objects, &turn.arena);
    turn.context.orderings = ordering_basis_new();
    bool ok = assemble(&turn, err);
    if (ok) {
        ok = turn_loop(&turn, err);
        add_to_report(&turn, report);
    }
    take_apart(&turn);
    return ok;
}
