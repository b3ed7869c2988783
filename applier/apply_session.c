#include "applier/apply_session.h"

#include "applier/apply_session_stops.h"
#include "base/crash.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "coordinator/stores.h"

#include <stdio.h>
#include <stdlib.h>

#define QUEUE_TIMEOUT_MS 5000

static bool open_stores(struct apply_session *session, struct queue_info *info, struct error *err)
{
    const struct group_state *group = *session->group_state;
    session->queue =
        stores_open_queue(session->control, group, session->row, QUEUE_TIMEOUT_MS, err);
    return session->queue != NULL && queue_claim_reader(session->queue, err) &&
           CRASH_POINT("apply.claimed_queue") && queue_info(session->queue, info, err) &&
           control_resolve(session->control, session->row->store, &session->context.store, err) &&
           control_resolve(session->control, group->target, &session->context.target, err);
}

static void note_truncation(struct apply_session *session, const struct queue_info *info)
{
    struct error cause;
    error_record(&cause, ERROR_INCONSISTENT,
                 "%s has been truncated: it was complete through LSN %s",
                 session->context.store.display, lsn_text(session->row->max_cmt_lsn).text);
    error_record_hint(&cause, "send the missing transactions to the queue again");
    apply_session_note_damage(session, &cause, info->complete_lsn);
}

static bool assemble(struct apply_session *session, struct error *err)
{
    struct publisher *publisher = &session->context.publisher;
    if (!publish_claim(session->control, publisher, err)) {
        return false;
    }
    CRASH_POINT("apply.claimed_control");
    struct queue_info info;
    if (!open_stores(session, &info, err)) {
        struct error ignored;
        publish_trouble(session->control, publisher, err, &ignored);
        return false;
    }
    const struct queue_state *row = session->row;
    /* What the last applier published stands while read-ahead checks its way back up to it, so
     * that a restart does not drag the group's safe LSN down. */
    bool stands = row->max_cmt_lsn <= info.complete_lsn;
    session->position = (struct queue_position){
        .max_cmt_lsn = stands ? row->max_cmt_lsn : LSN_NONE,
        .max_cmt_time_us = stands ? row->max_cmt_time_us : 0,
        .applied_lsn = row->applied_lsn,
        .dispatched_lsn = row->dispatched_lsn,
        .generation = row->applier_generation,
    };
    if (!stands && queue_traits(session->queue).may_lose_end &&
        session->options->mode != APPLIER_DRAIN) {
        note_truncation(session, &info);
    }
    session->time_limits = time_limits_new(session->control, session->options->queue);
    session->latency = latency_new();
    session->scheduler = scheduler_new(session->latency);
    session->read_ahead = read_ahead_new(session->queue, &info);
    session->reader = batch_reader_new(session->queue, session->read_ahead, session->context.tables,
                                       session->scheduler, row->start_lsn);
    session->reporter = reporter_new(session->control, publisher, session->latency);
    session->dispatcher = dispatcher_new(&session->context, session->scheduler, session->latency,
                                         row->start_lsn, info.deleted_lsn, err);
    return session->dispatcher != NULL;
}

static void add_to_report(const struct apply_session *session, struct applier_report *report)
{
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    report->transactions += state->transactions;
    report->rows += state->rows;
    report->max_cmt_lsn = session->position.max_cmt_lsn;
    report->applied_lsn = session->position.applied_lsn;
    if (session->row != NULL) {
        struct gate_limit gate = gate_limit_for(*session->group_state, session->row);
        report->held_by = gate.cause;
        snprintf(report->waiting_for, sizeof report->waiting_for, "%s",
                 gate.waiting_for != NULL ? gate.waiting_for : "");
    }
}

static void take_apart(struct apply_session *session)
{
    dispatcher_free(session->dispatcher);
    time_limits_free(session->time_limits);
    reporter_free(session->reporter);
    batch_reader_free(session->reader);
    read_ahead_free(session->read_ahead);
    scheduler_free(session->scheduler);
    latency_free(session->latency);
    queue_free(session->queue);
    table_set_free(session->context.tables);
    table_copies_free(&session->context.copies);
    url_free(&session->context.store);
    url_free(&session->context.target);
    ordering_basis_free(session->context.orderings);
    arena_free(&session->arena);
    free(session->target);
    free(session->group);
}

bool apply_session_run(struct control *control, struct group_state **group,
                       const struct applier_options *options, struct applier_report *report,
                       struct error *err)
{
    struct apply_session session = {
        .control = control,
        .options = options,
        .group_state = group,
        .row = group_state_queue(*group, options->queue),
        .group = mem_strdup((*group)->name),
        .target = mem_strdup((*group)->target),
        .context = {.control = control, .tables = table_set_new()},
    };
    session.context.publisher = (struct publisher){.group = session.group, .queue = options->queue};
    session.context.mirrors_source = (*group)->source_identity != NULL;
    session.context.ignored = object_list_copy(&(*group)->ignored_objects, &session.arena);
    session.context.orderings = ordering_basis_new();
    bool ok = assemble(&session, err);
    if (ok) {
        ok = apply_session_loop(&session, err);
        add_to_report(&session, report);
    }
    take_apart(&session);
    return ok;
}
