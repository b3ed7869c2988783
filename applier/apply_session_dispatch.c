/* What a session does under the gate: dispatch its queues, or leave that to the leader. */
#include "applier/apply_session_stops.h"

#include "base/clock.h"
#include "base/log.h"
#include "coordinator/rules/rounds.h"

/* Longer than a commit at a healthy target, so that a second agent starts only when the first is
 * slow or blocked, or there is a full batch for it. */
#define GATHER_US (25 * US_PER_MS)

/* Those of a round do not depend on who leads it. */
static const struct settings *settings_of(const struct apply_session *session)
{
    return session->queue_count > 1 ? &(*session->group_state)->settings
                                    : &session->own->row->settings;
}

/* Under max_connections each queue keeps to its share, so that its agents do not take connections
 * from each other. */
static size_t agent_count(const struct apply_session *session)
{
    const struct settings *settings = settings_of(session);
    int64_t share = settings->max_connections * (int64_t)session->queue_count /
                    (int64_t)(*session->group_state)->queue_count;
    if (settings->max_connections > 0 && share < settings->agents) {
        return share > 0 ? (size_t)share : 1;
    }
    return (size_t)settings->agents;
}

/* Any round that passes a copy's LSN delivers it to a receiver, so several at once would each. */
static bool has_copy_to_deliver(const struct apply_session *session)
{
    if (!dispatcher_state(session->dispatcher)->claimed) {
        return true;
    }
    const struct table_copy *latest = table_copies_latest(&session->context.copies);
    return latest != NULL && latest->lsn > scheduler_watermark(session->scheduler);
}

static struct schedule_rules rules_of(const struct apply_session *session)
{
    const struct settings *settings = settings_of(session);
    const struct group_state *group = *session->group_state;
    const struct target_traits target = target_traits(&session->context.target);
    bool in_order = settings->commit_order == COMMIT_SOURCE || session->queue_count > 1 ||
                    rounds_include(group, session->own->row) || !target.parallel ||
                    (target.is_receiver && has_copy_to_deliver(session));
    /* A round that waits keeps its connection, which under max_connections an earlier one may need.
     */
    bool overlaps = in_order && target.parallel && !target.is_receiver && settings->agents > 1 &&
                    settings->max_connections == 0;
    return (struct schedule_rules){
        .agents = in_order && !overlaps ? 1 : agent_count(session),
        .overlaps = overlaps,
        .in_order = in_order,
        .gather_us = GATHER_US,
        .agents_per_table = (size_t)settings->agents_per_table,
        .limit = session->gate.lsn,
        .batch_transactions = (size_t)settings->batch_transactions,
        .eager = apply_session_is_finite(session) || group->hold != HOLD_NONE ||
                 settings->mode == MODE_STEP,
    };
}

/* How far another process has found the queue sound and durable. Until the target has said what is
 * applied, a frame that its own applier has dropped could not be told from one that is lost. */
static lsn_t checked_elsewhere(const struct apply_session *session,
                               const struct session_queue *queue)
{
    if (session->role == SESSION_DRAIN) {
        return session->options->drain_lsn;
    }
    bool is_readable = !queue->is_claimed && session->had_claim && !queue->row->stopped;
    return is_readable ? queue->row->max_cmt_lsn : LSN_NONE;
}

/* Latency starts when this process learns of a transaction, so that one clock times all its parts.
 */
static void open_inputs(struct apply_session *session)
{
    for (size_t i = 0; i < session->queue_count; i++) {
        struct session_queue *queue = &session->queues[i];
        struct merge_input *input = &session->merger.inputs[i];
        input->sound_lsn = checked_elsewhere(session, queue);
        input->memory_limit = apply_session_memory_limit(queue);
        if (input->sound_lsn > queue->last_read_lsn) {
            queue->last_read_lsn = input->sound_lsn;
            latency_read(session->latencies[i], queue->last_read_lsn, clock_monotonic_us());
        }
    }
}

static lsn_t readable_limit(const struct apply_session *session)
{
    lsn_t limit = session->gate.lsn;
    for (size_t i = 0; i < session->queue_count; i++) {
        lsn_t checked = read_ahead_cursor(session->queues[i].read_ahead)->complete_lsn;
        limit = lsn_min(limit, lsn_max(checked, session->merger.inputs[i].sound_lsn));
    }
    return limit;
}

/* After a failure to read a queue. True if the session can go on. */
static bool recover_input(struct apply_session *session, size_t index, struct error *err)
{
    struct session_queue *queue = &session->queues[index];
    struct batch_reader *reader = session->merger.inputs[index].reader;
    struct queue_info info;
    if (!queue->is_claimed &&
        cursor_was_dropped(queue->store, batch_reader_sequence(reader), &info, err)) {
        if (info.deleted_lsn > lsn_max(queue->position.applied_lsn, batch_reader_through(reader))) {
            return error_set(err, ERROR_FENCED, "queue %s has dropped what is not applied here",
                             queue->name);
        }
        batch_reader_restart(reader, &info);
        return true;
    }
    /* Of a claimed queue these frames were found sound, so the next check will find what changed.
     */
    if (queue->is_claimed || error_is_transient(err)) {
        return error_wrap(err, "queue %s", queue->name);
    }
    apply_session_note_damage(session, queue, err, batch_reader_through(reader));
    *err = queue->damage;
    err->kind = apply_session_is_finite(session) ? err->kind : ERROR_FENCED;
    return false;
}

bool apply_session_dispatch(struct apply_session *session, struct session_pass *pass,
                            struct error *err)
{
    const struct group_state *group = *session->group_state;
    session->gate = gate_limit_for(group, session->own->row);
    if (session->role == SESSION_DRAIN) {
        session->gate.lsn = lsn_min(session->options->drain_lsn, group->failover_lsn);
    }
    open_inputs(session);
    struct schedule_rules rules = rules_of(session);
    size_t failed = 0;
    if (!merger_advance(&session->merger, &rules, &failed, err) &&
        !recover_input(session, failed, err)) {
        return false;
    }
    rules.limit = readable_limit(session);
    apply_session_heed_barrier(session, &rules);
    apply_session_account_gate(session, readable_limit(session));
    dispatcher_configure(session->dispatcher, settings_of(session), rules.agents);
    if (!apply_session_is_halted(session) && !session->cut_off) {
        dispatcher_dispatch(session->dispatcher, settings_of(session), session->rows, &rules,
                            clock_monotonic_us(), &pass->wake_us);
    }
    pass->more |= merger_has_more(&session->merger, &rules);
    const struct dispatch_state *state = dispatcher_state(session->dispatcher);
    pass->caught_up = state->claimed && scheduler_watermark(session->scheduler) >= rules.limit;
    /* A pause or a freeze is in force only when the batch in flight has ended. */
    for (size_t i = 0;
         !(state->applying && readable_limit(session) == LSN_NONE) && i < session->queue_count;
         i++) {
        session->queues[i].position.generation = group->generation;
    }
    return true;
}

/* A run with an end waits for the leader as it would for a busy target. */
static bool check_leader_moves(const struct apply_session *session, struct error *err)
{
    const struct error *obstacle = &session->leadership->obstacle;
    bool is_late =
        clock_monotonic_us() - session->moved_us > session->options->retry_for_ms * US_PER_MS;
    if (obstacle->kind != ERROR_NONE && (is_late || !error_is_transient(obstacle))) {
        *err = *obstacle;
        return false;
    }
    if (is_late) {
        error_record(err, ERROR_HELD, "the applier that leads group %s is not applying queue %s",
                     session->group, session->own->name);
        return error_hint(err, "see why with: lockstep status %s", session->group);
    }
    return true;
}

bool apply_session_follow(struct apply_session *session, struct session_pass *pass,
                          struct error *err)
{
    const struct group_state *group = *session->group_state;
    struct session_queue *own = session->own;
    session->gate = gate_limit_for(group, own->row);
    apply_session_account_gate(session, session->gate.lsn);
    own->position.generation = group->generation;
    own->position.keep_from_lsn = own->row->keep_from_lsn;
    if (own->row->applied_lsn != own->prunable_lsn) {
        own->prunable_lsn = own->row->applied_lsn;
        session->moved_us = clock_monotonic_us();
    }
    latency_forget(session->latencies[0], LSN_MAX);
    pass->caught_up = applied_as_published(own->row) >= session->gate.lsn;
    session->is_promoted = leadership_try(session->leadership, session->control, group, own->row);
    if (session->is_promoted && !apply_session_is_finite(session)) {
        log_info("queue %s now leads group %s", own->name, session->group);
    }
    return session->is_promoted || !apply_session_is_finite(session) || pass->caught_up ||
           apply_session_is_halted(session) || check_leader_moves(session, err);
}
