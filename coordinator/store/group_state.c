/* A group state is a definition, which changes only with the generation, and positions, which
 * change all the time. One statement reads every position together with the generation. If that is
 * the definition's, the two are of one moment, so a group state needs no transaction of its own. */
#include "coordinator/store/group_state.h"

#include "base/mem.h"
#include "base/text.h"
#include "coordinator/store/definition.h"

#include <stdlib.h>

enum {
    MOST_LOAD_ATTEMPTS = 100
};

struct group_state_memory {
    struct arena definition;
    struct sql_rows *positions;
    struct queue_state
        *spare_queues; /* Where a refresh works, so that a failure changes nothing. */
};

static struct sql_rows *query_positions(struct control *control, const char *group,
                                        struct error *err)
{
    return sql_query(control_sql(control),
                     "SELECT p.generation, recvq, state, epoch, max_cmt_lsn, max_cmt_time,"
                     " applied_lsn, dispatched_lsn, update_time, pending_time,"
                     " applier_generation, producer_generation, stopped, stopped_lsn, last_error,"
                     " last_hint, p.cleared_lsn, p.step_lsn, file_identity, is_forwarded,"
                     " barrier_lsn, barrier_statement, keep_from_lsn"
                     " FROM mcgparms p LEFT JOIN mcgsync s ON s.mcgname = p.mcgname"
                     " WHERE p.mcgname = $1",
                     SQL_ARGS(sql_text(group)), err);
}

static void take_position(struct queue_state *queue, const struct sql_rows *rows)
{
    queue->settings.sync = !text_equal(sql_rows_text(rows, 2), "I");
    queue->epoch = sql_rows_int(rows, 3);
    queue->max_cmt_lsn = sql_rows_int(rows, 4);
    queue->max_cmt_time_us = sql_rows_time(rows, 5);
    queue->applied_lsn = sql_rows_int(rows, 6);
    queue->dispatched_lsn = sql_rows_int(rows, 7);
    queue->update_time_us = sql_rows_time(rows, 8);
    queue->pending_time_us = sql_rows_time(rows, 9);
    queue->applier_generation = sql_rows_int(rows, 10);
    queue->producer_generation = sql_rows_int(rows, 11);
    queue->stopped = sql_rows_int(rows, 12) != 0;
    queue->stopped_lsn = sql_rows_int(rows, 13);
    queue->last_error = sql_rows_text(rows, 14);
    queue->last_hint = sql_rows_text(rows, 15);
    queue->file_identity = sql_rows_int(rows, 18);
    queue->is_forwarded = sql_rows_int(rows, 19) != 0;
    queue->barrier_lsn = sql_rows_int(rows, 20);
    queue->barrier_statement = sql_rows_text(rows, 21);
    queue->keep_from_lsn = sql_rows_int(rows, 22);
}

struct limit_lsns {
    lsn_t cleared_lsn;
    lsn_t step_lsn;
};

/* Fills the spare queues. False if the rows do not go with the group's definition. */
static bool take_positions(const struct group_state *group, struct sql_rows *rows,
                           struct limit_lsns *limits)
{
    size_t taken = 0;
    while (sql_rows_next(rows)) {
        if (sql_rows_int(rows, 0) != group->generation) {
            return false;
        }
        *limits = (struct limit_lsns){sql_rows_int(rows, 16), sql_rows_int(rows, 17)};
        const struct queue_state *queue = group_state_queue(group, sql_rows_text(rows, 1));
        if (queue) {
            struct queue_state *spare = &group->memory->spare_queues[queue - group->queues];
            *spare = *queue;
            take_position(spare, rows);
            taken++;
        }
    }
    return sql_rows_count(rows) > 0 && taken == group->queue_count;
}

/* The lock is tested after the row was read, and a holder locks before it writes the row, so a
 * live hold is never missed. A new holder's lock can make a dead one's row look alive until it is
 * overwritten, which only holds back more. A hold once seen dead stays so for the generation.
 *
 * A free lock may also mean that the holder has just stored its change and left. The group state
 * would then have neither the hold nor the change, so the generation is read once more. */
static bool drop_dead_hold(struct control *control, struct group_state *group, bool *current,
                           struct error *err)
{
    bool alive = false;
    int64_t generation = group->generation;
    if (group->hold != HOLD_NONE &&
        (!control_is_locked(control, ROLE_HOLDER, group->name, &alive, err) ||
         (!alive &&
          !sql_query_int(control_sql(control), "SELECT generation FROM mcgparms WHERE mcgname = $1",
                         SQL_ARGS(sql_text(group->name)), &generation, err)))) {
        return false;
    }
    *current = generation == group->generation;
    if (!alive && *current) {
        group->hold = HOLD_NONE;
        group->hold_lsn = LSN_NONE;
        group->hold_purpose = NULL;
    }
    return true;
}

/* Leaves the group state as it was on failure, or if its definition is not *current. */
static bool update_positions(struct control *control, struct group_state *group, bool *current,
                             struct error *err)
{
    struct sql_rows *rows = query_positions(control, group->name, err);
    if (!rows) {
        return false;
    }
    struct limit_lsns limits = {0};
    *current = take_positions(group, rows, &limits);
    bool ok = !*current || drop_dead_hold(control, group, current, err);
    if (!ok || !*current) {
        sql_rows_free(rows);
        return ok;
    }
    group->cleared_lsn = limits.cleared_lsn;
    group->step_lsn = limits.step_lsn;
    struct group_state_memory *memory = group->memory;
    struct queue_state *previous = group->queues;
    group->queues = memory->spare_queues;
    memory->spare_queues = previous;
    sql_rows_free(memory->positions);
    memory->positions = rows;
    return true;
}

struct group_state *group_state_new(struct arena **arena)
{
    struct group_state *group = mem_zeroed(1, sizeof(*group));
    group->memory = mem_zeroed(1, sizeof(*group->memory));
    *arena = &group->memory->definition;
    return group;
}

/* Leaves *loaded NULL if the group changed while it was being read. */
static bool try_load(struct control *control, const char *name, struct group_state **loaded,
                     struct error *err)
{
    struct arena *arena = NULL;
    struct group_state *group = group_state_new(&arena);
    bool current = false;
    bool ok = definition_read(control, name, arena, group, err);
    if (ok) {
        group->memory->spare_queues =
            arena_alloc(arena, group->queue_count, sizeof(*group->queues));
        ok = update_positions(control, group, &current, err);
    }
    if (ok && current) {
        *loaded = group;
    } else {
        group_state_free(group);
    }
    return ok;
}

struct group_state *group_state_load(struct control *control, const char *name, struct error *err)
{
    struct group_state *group = NULL;
    for (int attempt = 0; !group && attempt < MOST_LOAD_ATTEMPTS; attempt++) {
        if (!try_load(control, name, &group, err)) {
            return NULL;
        }
    }
    if (!group) {
        error_record(err, ERROR_UNAVAILABLE,
                     "the control store's rows for %s keep changing, or mcgsync lacks a queue's",
                     name);
        error_record_hint(err, "try again; if rows were deleted by hand, put them back");
    }
    return group;
}

bool group_state_refresh(struct control *control, struct group_state **group, struct error *err)
{
    bool current = false;
    if (!update_positions(control, *group, &current, err)) {
        return false;
    }
    if (current) {
        return true;
    }
    struct group_state *fresh = group_state_load(control, (*group)->name, err);
    if (!fresh) {
        return false;
    }
    group_state_free(*group);
    *group = fresh;
    return true;
}

struct group_state *group_state_load_group(struct control *control, const char *group,
                                           struct error *err)
{
    struct group_state *state = group_state_load(control, group, err);
    if (state && !text_equal(state->name, group)) {
        error_record(err, ERROR_INPUT, "%s is a queue, not a group", group);
        error_record_hint(err, "name its group, %s", state->name);
        group_state_free(state);
        return NULL;
    }
    return state;
}

void group_state_free(struct group_state *group)
{
    if (!group) {
        return;
    }
    sql_rows_free(group->memory->positions);
    arena_free(&group->memory->definition);
    free(group->memory);
    free(group);
}
