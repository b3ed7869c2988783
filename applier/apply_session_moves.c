/* Tells a session's agents of the moves that they must not pass too soon. */
#include "applier/apply_session_state.h"

#include "base/text.h"

/* Those of the queues that others apply. The names are the group state's. */
static struct agent_move *list_moves(const struct apply_session *session, struct arena *arena,
                                     size_t *count)
{
    const struct group_state *group = *session->group_state;
    size_t most = 0;
    for (size_t i = 0; i < group->queue_count; i++) {
        most += group->queues[i].move_count;
    }
    bool waits = session->role == SESSION_ALONE || session->role == SESSION_LEADER;
    struct agent_move *moves = most > 0 ? arena_alloc(arena, most, sizeof *moves) : NULL;
    *count = 0;
    for (size_t i = 0; moves != NULL && waits && i < group->queue_count; i++) {
        const struct queue_state *row = &group->queues[i];
        for (size_t j = 0; j < row->move_count && !apply_session_includes(session, row); j++) {
            moves[(*count)++] = (struct agent_move){row->name, row->moves[j]};
        }
    }
    return moves;
}

void apply_session_take_moves(struct apply_session *session)
{
    struct agent_move *moves = list_moves(session, &session->arena, &session->context.move_count);
    for (size_t i = 0; i < session->context.move_count; i++) {
        moves[i].queue = arena_strdup(&session->arena, moves[i].queue);
    }
    session->context.moves = moves;
}

bool apply_session_moves_stand(const struct apply_session *session)
{
    struct arena arena = {0};
    size_t count = 0;
    const struct agent_move *moves = list_moves(session, &arena, &count);
    bool stand = count == session->context.move_count;
    for (size_t i = 0; stand && i < count; i++) {
        const struct agent_move *known = &session->context.moves[i];
        stand = known->lsn == moves[i].lsn && text_equal(known->queue, moves[i].queue);
    }
    arena_free(&arena);
    return stand;
}
