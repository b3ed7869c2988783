#include "applier/schedule/planner.h"

#include "applier/schedule/footprint.h"
#include "base/invariant.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

#define WARY_ROUNDS 100

struct planner {
    struct footprint *rounds; /* The open ones, from the oldest. */
    size_t count;
    size_t capacity;
    struct footprint tail; /* Of the newest. */
    unsigned wary_rounds;
};

struct planner *planner_new(void)
{
    return mem_zeroed(1, sizeof(struct planner));
}

void planner_free(struct planner *planner)
{
    if (planner != NULL) {
        for (size_t i = 0; i < planner->count; i++) {
            footprint_free(&planner->rounds[i]);
        }
        footprint_free(&planner->tail);
        free(planner->rounds);
        free(planner);
    }
}

void planner_open(struct planner *planner, size_t change_count)
{
    planner->rounds =
        mem_grow(planner->rounds, &planner->capacity, planner->count + 1, sizeof *planner->rounds);
    struct footprint *round = &planner->rounds[planner->count++];
    *round = (struct footprint){0};
    footprint_reset(round, change_count);
    footprint_reset(&planner->tail, change_count);
    planner->wary_rounds -= planner->wary_rounds > 0;
}

void planner_add_unknown(struct planner *planner)
{
    planner->rounds[planner->count - 1].is_everything = true;
    planner->tail.is_everything = true;
}

/* A table with several unique indexes is written in order, so inserts and updates that take turns
 * cost a statement each. Parted into head and tail, each kind shares one. */
static bool would_interrupt_inserts(const struct footprint *round, const struct row_write *write)
{
    return write->has_other_keys && write->op == CHANGE_UPDATE &&
           footprint_has_inserts(round, write->table);
}

bool planner_add(struct planner *planner, const struct change *change,
                 const struct ordering *ordering, size_t table)
{
    /* A trigger can read and write anything, and a truncate can lock other tables. */
    if (ordering->reacts || change->op == CHANGE_TRUNCATE) {
        planner_add_unknown(planner);
        return true;
    }
    struct row_write write = {
        .table = table, .op = change->op, .has_other_keys = ordering->index_count > 1};
    if (!write.has_other_keys || planner->wary_rounds == 0) {
        write.key_count = ordering_hash_change(ordering, change, write.keys);
    }
    size_t newest = planner->count - 1;
    bool is_tail = would_interrupt_inserts(&planner->rounds[newest], &write) ||
                   footprint_conflicts(&planner->tail, &write);
    for (size_t i = newest; !is_tail && i-- > 0;) {
        is_tail = footprint_conflicts(&planner->rounds[i], &write);
    }
    footprint_add(&planner->rounds[newest], &write);
    if (is_tail) {
        footprint_add(&planner->tail, &write);
    }
    return is_tail;
}

void planner_close(struct planner *planner, size_t position)
{
    INVARIANT(position < planner->count);
    struct footprint *round = &planner->rounds[position];
    footprint_free(round);
    memmove(round, round + 1, (--planner->count - position) * sizeof *round);
}

void planner_note_conflict(struct planner *planner)
{
    planner->wary_rounds = WARY_ROUNDS;
}
