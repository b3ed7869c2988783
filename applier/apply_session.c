#include "applier/apply_session.h"

#include "applier/apply_session_stops.h"
#include "applier/sibling.h"
#include "base/clock.h"
#include "base/crash.h"
#include "base/lsn_text.h"
#include "base/text.h"
#include "coordinator/rules/rounds.h"
#include "coordinator/store/forwarding.h"

#include <stdio.h>
#include <stdlib.h>

bool apply_session_includes(const struct apply_session *session, const struct queue_state *row)
{
    const struct applier_options *options = session->options;
    if (session->role == SESSION_DRAIN) {
        return text_is_among(row->name, options->drained, options->drained_count);
    }
    bool is_in_rounds = rounds_include(*session->group_state, row);
    if (text_equal(row->name, options->queue)) {
        return is_in_rounds == (session->role != SESSION_ALONE);
    }
    return is_in_rounds && session->role == SESSION_LEADER;
}

static enum session_role choose_role(const struct apply_session *session)
{
    const struct group_state *group = *session->group_state;
    const struct queue_state *own = group_state_queue(group, session->options->queue);
    if (session->options->mode == APPLIER_DRAIN) {
        return SESSION_DRAIN;
    }
    if (!rounds_include(group, own)) {
        return SESSION_ALONE;
    }
    return leadership_try(session->leadership, session->control, group, own) ? SESSION_LEADER
                                                                             : SESSION_FOLLOWER;
}

static void list_queues(struct apply_session *session)
{
    const struct group_state *group = *session->group_state;
    struct arena *arena = &session->arena;
    session->queues = arena_alloc(arena, group->queue_count, sizeof *session->queues);
    session->rows =
        (const struct queue_state **)arena_alloc(arena, group->queue_count, sizeof(void *));
    session->latencies = (struct latency **)arena_alloc(arena, group->queue_count, sizeof(void *));
    session->context.queues = arena_alloc(arena, group->queue_count, sizeof(struct agent_queue));
    session->context.claims = arena_alloc(arena, group->queue_count, sizeof(struct round_queue));
    session->merger.inputs = arena_alloc(arena, group->queue_count, sizeof(struct merge_input));
    for (const struct queue_state *row = group->queues; row < group->queues + group->queue_count;
         row++) {
        if (!apply_session_includes(session, row)) {
            continue;
        }
        size_t index = session->queue_count++;
        const char *name = arena_strdup(arena, row->name);
        bool is_own = text_equal(name, session->options->queue);
        session->queues[index] = (struct session_queue){
            .name = name,
            .row = row,
            .is_claimed = is_own || session->role == SESSION_DRAIN,
            .publisher = {.group = session->group, .queue = name},
        };
        session->context.queues[index] = (struct agent_queue){name, .start_lsn = row->start_lsn};
        session->context.claims[index].name = name;
        session->rows[index] = row;
        session->latencies[index] = latency_new();
        if (is_own) {
            session->own = &session->queues[index];
            session->context.own_queue = index;
        }
    }
    session->context.queue_count = session->queue_count;
}

static bool open_claimed(struct apply_session *session, struct session_queue *queue,
                         struct queue_info *info, struct error *err)
{
    struct control *control = session->control;
    queue->store = stores_open_queue(control, *session->group_state, queue->row,
                                     APPLIER_QUEUE_TIMEOUT_MS, err);
    return queue->store != NULL && queue_claim_reader(queue->store, err) &&
           CRASH_POINT("apply.claimed_queue") && queue_info(queue->store, info, err) &&
           (session->role == SESSION_DRAIN || !control_has_leases(control) ||
            forwarding_offer(control, queue->name, info->file_identity, err));
}

static bool open_store(struct apply_session *session, size_t index, struct queue_info *info,
                       struct error *err)
{
    struct session_queue *queue = &session->queues[index];
    struct agent_queue *shared = &session->context.queues[index];
    if (!queue->is_claimed) {
        queue->store = sibling_open(session->control, *session->group_state, queue->name, info,
                                    &shared->is_forwarded, err);
    }
    if (!(queue->is_claimed ? open_claimed(session, queue, info, err) : queue->store != NULL) ||
        (!shared->is_forwarded &&
         !control_resolve(session->control, queue->row->store, &shared->store, err))) {
        return false;
    }
    shared->deleted_lsn = info->deleted_lsn;
    queue->file_identity = queue->row->file_identity;
    queue->is_file = info->file_identity != 0;
    queue->dropped_sequence = info->first_sequence - 1;
    queue->read_ahead = read_ahead_new(queue->store, info);
    return true;
}

/* What the last applier published stands while read-ahead checks its way back up to it, so that a
 * restart does not drag the group's safe LSN down. */
static void take_position(struct apply_session *session, size_t index,
                          const struct queue_info *info)
{
    struct session_queue *queue = &session->queues[index];
    const struct queue_state *row = queue->row;
    bool stands = row->max_cmt_lsn <= info->complete_lsn;
    bool is_follower = session->role == SESSION_FOLLOWER;
    queue->position = (struct queue_position){
        .max_cmt_lsn = stands ? row->max_cmt_lsn : LSN_NONE,
        .max_cmt_time_us = stands ? row->max_cmt_time_us : 0,
        .applied_lsn = row->applied_lsn,
        .keep_from_lsn = row->keep_from_lsn,
        .dispatched_lsn = row->dispatched_lsn,
        .generation = row->applier_generation,
        .pending_time_us = queue->is_claimed ? 0 : row->pending_time_us,
        .is_follower = is_follower,
    };
    if (!stands && queue_traits(queue->store).may_lose_end && queue == session->own &&
        session->role != SESSION_DRAIN) {
        struct error cause;
        error_record(&cause, ERROR_INCONSISTENT,
                     "%s has been truncated: it was complete through LSN %s",
                     session->context.queues[index].store.display, lsn_text(row->max_cmt_lsn).text);
        error_record_hint(&cause, "send the missing transactions to the queue again");
        apply_session_note_damage(session, queue, &cause, info->complete_lsn);
    }
    enum monitor_rows rows = is_follower ? MONITOR_STANDING : MONITOR_ALL;
    queue->reporter = reporter_new(session->control, &queue->publisher, session->latencies[index],
                                   queue->is_claimed ? rows : MONITOR_WORK);
}

static bool claim_queue(struct apply_session *session, size_t index, struct error *err)
{
    struct publisher *publisher = &session->queues[index].publisher;
    if (!publish_claim(session->control, publisher, err)) {
        return false;
    }
    CRASH_POINT("apply.claimed_control");
    struct queue_info info;
    if (!open_store(session, index, &info, err) ||
        (&session->queues[index] == session->own &&
         !control_resolve(session->control, session->target, &session->context.target, err))) {
        struct error ignored;
        publish_trouble(session->control, publisher, err, &ignored);
        return false;
    }
    take_position(session, index, &info);
    return true;
}

/* It could be read a moment ago. If it stays unreadable, the next session does not lead. */
static bool borrow_queue(struct apply_session *session, size_t index, struct error *err)
{
    struct queue_info info;
    session->queues[index].publisher.epoch = session->own->publisher.epoch;
    session->queues[index].publisher.leader = session->own->name;
    if (!open_store(session, index, &info, err)) {
        err->kind = ERROR_FENCED;
        return false;
    }
    take_position(session, index, &info);
    return true;
}

static bool assemble_engine(struct apply_session *session, struct error *err)
{
    struct agent_context *context = &session->context;
    context->publisher = session->own->publisher;
    context->is_drain = session->role == SESSION_DRAIN;
    context->tables = table_set_new();
    context->orderings = ordering_basis_new();
    session->scheduler = scheduler_new(session->latencies, session->queue_count);
    session->merger.scheduler = session->scheduler;
    session->merger.count = session->queue_count;
    for (size_t i = 0; i < session->queue_count; i++) {
        session->merger.inputs[i].reader = batch_reader_new(
            session->queues[i].read_ahead, context->tables, i, context->queues[i].start_lsn);
    }
    session->dispatcher = dispatcher_new(context, session->scheduler, session->latencies, err);
    return session->dispatcher != NULL;
}

static bool assemble(struct apply_session *session, struct error *err)
{
    session->role = choose_role(session);
    list_queues(session);
    apply_session_take_moves(session);
    bool ok = true;
    for (size_t i = 0; ok && i < session->queue_count; i++) {
        ok = !session->queues[i].is_claimed || claim_queue(session, i, err);
    }
    for (size_t i = 0; ok && i < session->queue_count; i++) {
        ok = session->queues[i].is_claimed || borrow_queue(session, i, err);
    }
    session->time_limits = time_limits_new(session->control, session->options->queue);
    return ok && (session->role == SESSION_FOLLOWER || assemble_engine(session, err));
}

static void add_to_report(const struct apply_session *session, struct applier_report *report)
{
    const struct session_queue *own = session->own;
    if (session->dispatcher != NULL) {
        const struct dispatch_state *state = dispatcher_state(session->dispatcher);
        report->transactions += state->transactions;
        report->rows += state->rows;
        report->sibling_transactions += state->sibling_transactions;
    }
    report->max_cmt_lsn = own->position.max_cmt_lsn;
    report->applied_lsn = lsn_max(own->position.applied_lsn, own->prunable_lsn);
    if (own->row != NULL) {
        struct gate_limit gate = gate_limit_for(*session->group_state, own->row);
        if (session->barrier_awaits != NULL) {
            gate = (struct gate_limit){.cause = GATE_SIBLING, session->barrier_awaits};
        }
        report->held_by = gate.cause;
        snprintf(report->waiting_for, sizeof report->waiting_for, "%s",
                 gate.waiting_for != NULL ? gate.waiting_for : "");
    }
}

static void take_apart(struct apply_session *session)
{
    dispatcher_free(session->dispatcher);
    time_limits_free(session->time_limits);
    scheduler_free(session->scheduler);
    for (size_t i = 0; i < session->queue_count; i++) {
        reporter_free(session->queues[i].reporter);
        batch_reader_free(session->merger.inputs[i].reader);
        read_ahead_free(session->queues[i].read_ahead);
        latency_free(session->latencies[i]);
        queue_free(session->queues[i].store);
        url_free(&session->context.queues[i].store);
    }
    table_set_free(session->context.tables);
    table_copies_free(&session->context.copies);
    url_free(&session->context.target);
    ordering_basis_free(session->context.orderings);
    free(session->ungated);
    arena_free(&session->arena);
}

bool apply_session_run(struct control *control, struct group_state **group,
                       const struct applier_options *options, struct applier_report *report,
                       struct error *err)
{
    struct leadership leadership = {0};
    bool ok = true;
    for (bool again = true; again;) {
        struct apply_session session = {
            .control = control,
            .options = options,
            .leadership = &leadership,
            .group_state = group,
            .generation = (*group)->generation,
            .moved_us = clock_monotonic_us(),
            .context = {.control = control,
                        .mirrors_source = (*group)->source_identity != NULL,
                        .replaying = {.mutex = PTHREAD_MUTEX_INITIALIZER}},
        };
        session.group = arena_strdup(&session.arena, (*group)->name);
        session.target = arena_strdup(&session.arena, (*group)->target);
        session.context.ignored_columns =
            column_list_copy(&(*group)->ignored_columns, &session.arena);
        session.context.ignored = object_list_copy(&(*group)->ignored_objects, &session.arena);
        ok = assemble(&session, err);
        if (ok) {
            ok = apply_session_loop(&session, err);
            add_to_report(&session, report);
        }
        again = ok && session.is_promoted;
        take_apart(&session);
    }
    leadership_give_up(&leadership);
    return ok;
}
