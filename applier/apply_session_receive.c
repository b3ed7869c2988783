/* What a session does for a queue that it has claimed, whoever applies it. */
#include "applier/apply_session_stops.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/invariant.h"

/* A follower keeps no frames, since the leader reads them from the store. */
static size_t room_for_frames(const struct apply_session *session)
{
    if (session->role == SESSION_FOLLOWER) {
        return 0;
    }
    size_t limit = apply_session_memory_limit(session->own);
    size_t used = batch_reader_memory(session->merger.inputs[session->context.own_queue].reader);
    return used < limit ? limit - used : 0;
}

static void note_browsed(struct apply_session *session, const struct browsed *browsed)
{
    session->frames_swept += browsed->frames_swept;
    if (browsed->commit_count == 0) {
        return;
    }
    session->ungated = mem_grow(session->ungated, &session->ungated_capacity,
                                session->ungated_count + browsed->commit_count, sizeof(lsn_t));
    for (size_t i = 0; i < browsed->commit_count; i++) {
        session->ungated[session->ungated_count++] = browsed->commits[i];
    }
    session->own->last_read_lsn = browsed->commits[browsed->commit_count - 1];
    latency_read(session->latencies[session->context.own_queue], session->own->last_read_lsn,
                 clock_monotonic_us());
}

bool apply_session_read_ahead(struct apply_session *session, struct session_pass *pass,
                              struct error *err)
{
    struct session_queue *own = session->own;
    if (session->role == SESSION_DRAIN || own->damage.kind != ERROR_NONE ||
        (apply_session_is_finite(session) && session->read_to_end)) {
        return true;
    }
    queue_clear_wake(own->store);
    struct browsed browsed;
    bool ok = read_ahead_advance(own->read_ahead, room_for_frames(session), &browsed, err);
    note_browsed(session, &browsed);
    if (!ok && err->kind != ERROR_INCONSISTENT) {
        return false;
    }
    const struct cursor *cursor = read_ahead_cursor(own->read_ahead);
    if (!ok) {
        apply_session_note_damage(session, own, err, cursor->complete_lsn);
    }
    session->read_to_end = browsed.at_end || !ok;
    pass->more |= !session->read_to_end;
    if (session->read_to_end || cursor->complete_lsn >= own->position.max_cmt_lsn) {
        own->position.max_cmt_lsn = cursor->complete_lsn;
        own->position.max_cmt_time_us = cursor->complete_time_us;
    }
    return true;
}

/* The last frame that the target and its standbys have, and that the second cursor has passed. */
static int64_t last_prunable(struct apply_session *session, size_t index)
{
    struct session_queue *queue = &session->queues[index];
    int64_t last = read_ahead_release(
        queue->read_ahead, retention_limit(queue->prunable_lsn, queue->position.keep_from_lsn));
    if (session->role == SESSION_FOLLOWER) {
        return last;
    }
    /* Frames that are yet to be streamed have no other copy. */
    const struct work *oldest = scheduler_oldest(session->scheduler, index);
    INVARIANT(oldest == NULL || oldest->set != NULL || last < oldest->first_sequence);
    int64_t passed = batch_reader_sequence(session->merger.inputs[index].reader) - 1;
    return last < passed ? last : passed;
}

static bool prune(struct apply_session *session, size_t index, struct session_pass *pass,
                  struct error *err)
{
    struct session_queue *queue = &session->queues[index];
    int64_t last = last_prunable(session, index);
    if (!queue->is_claimed || last <= queue->dropped_sequence) {
        return true;
    }
    if (clock_monotonic_us() < queue->drop_due_us &&
        (!apply_session_is_finite(session) || queue->drop_failed)) {
        clock_wake_by(&pass->wake_us, queue->drop_due_us);
        return true;
    }
    CRASH_POINT("prune.due");
    bool ok = queue_drop(queue->store, last, &queue->dropped_sequence, err) &&
              CRASH_POINT("prune.dropped");
    queue->drop_failed = !ok;
    if (ok && queue->dropped_sequence < last) {
        pass->more = true;
    } else {
        int64_t interval_us = queue_traits(queue->store).drop_interval_ms * US_PER_MS;
        queue->drop_due_us = clock_monotonic_us() + (ok ? interval_us : US_PER_SECOND);
    }
    /* Frames that stay a while longer do no harm, and applying may be what frees the disk. */
    return ok || error_is_transient(err);
}

bool apply_session_prune(struct apply_session *session, struct session_pass *pass,
                         struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < session->queue_count; i++) {
        ok = prune(session, i, pass, err);
    }
    return ok;
}
