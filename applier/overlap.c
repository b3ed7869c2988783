#include "applier/overlap.h"

#include "applier/schedule/planner.h"
#include "applier/schedule/round_depth.h"
#include "base/invariant.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

/* A round with fewer changes shows no backlog. */
#define BACKLOG_CHANGES 1000
#define MAX_UNKNOWN 64

struct open_round {
    struct job *job; /* The pool's. */
    size_t changes;
    int64_t started_us;
    size_t open_count;   /* At its start, with itself... */
    size_t open_changes; /* ...and their changes. */
    bool is_abandoned;
};

struct overlap {
    struct pool *pool;
    struct analyser *analyser;
    struct planner *planner;
    struct open_round rounds[SETTINGS_MAX_AGENTS]; /* From the oldest. */
    size_t count;
    struct round_depth depth;
    const struct table *unknown[MAX_UNKNOWN];
    size_t unknown_count;
};

struct overlap *overlap_new(struct pool *pool, struct analyser *analyser)
{
    struct overlap *overlap = mem_zeroed(1, sizeof *overlap);
    overlap->pool = pool;
    overlap->analyser = analyser;
    overlap->planner = planner_new();
    return overlap;
}

void overlap_free(struct overlap *overlap)
{
    if (overlap != NULL) {
        planner_free(overlap->planner);
        free(overlap);
    }
}

static void note_unknown(struct overlap *overlap, const struct table *table)
{
    size_t at = 0;
    while (at < overlap->unknown_count && overlap->unknown[at] != table) {
        at++;
    }
    if (at == overlap->unknown_count && at < MAX_UNKNOWN) {
        overlap->unknown[overlap->unknown_count++] = table;
    }
}

void overlap_forget(struct overlap *overlap)
{
    overlap->unknown_count = 0;
}

const struct table *overlap_unknown_table(struct overlap *overlap)
{
    for (size_t number = 0; overlap->unknown_count > 0; overlap->unknown_count--) {
        const struct table *table = overlap->unknown[overlap->unknown_count - 1];
        if (analyser_find(overlap->analyser, table, &number) == NULL) {
            return table;
        }
    }
    return NULL;
}

/* Returns how many of the work's changes are in the head, and marks them. */
static size_t plan_work(struct overlap *overlap, const struct work *work, bool is_backlog,
                        bool *in_head)
{
    const struct change *changes = analyser_decode(overlap->analyser, work);
    if (changes == NULL) {
        planner_add_unknown(overlap->planner);
        return 0;
    }
    size_t head_count = 0;
    for (size_t i = 0; i < work->transaction->change_count; i++) {
        size_t table = 0;
        const struct ordering *ordering =
            analyser_find(overlap->analyser, changes[i].table, &table);
        if (ordering != NULL) {
            in_head[i] = !planner_add(overlap->planner, &changes[i], ordering, table);
            head_count += in_head[i];
            continue;
        }
        planner_add_unknown(overlap->planner);
        if (is_backlog) {
            note_unknown(overlap, changes[i].table);
        }
    }
    return head_count;
}

static size_t count_in_memory(const struct work *work)
{
    return work->set != NULL ? work->transaction->change_count : 0;
}

/* The oldest round has no head, but later ones must know what it writes. Returns the number of
 * changes. */
static size_t plan(struct overlap *overlap, struct batch *batch)
{
    size_t total = 0;
    for (size_t i = 0; i < batch->count; i++) {
        total += count_in_memory(&batch->items[i].work);
    }
    planner_open(overlap->planner, total);
    bool is_backlog = overlap->count > 0 || total >= BACKLOG_CHANGES;
    bool *in_head = batch->head_marks = mem_zeroed(total + 1, sizeof *in_head);
    for (size_t i = 0; i < batch->count; i++) {
        struct batch_item *item = &batch->items[i];
        size_t head_count = plan_work(overlap, &item->work, is_backlog, in_head);
        item->head_count = overlap->count > 0 ? head_count : 0;
        item->in_head = in_head;
        in_head += count_in_memory(&item->work);
    }
    return total;
}

/* Small rounds overlap to hide the way to the target, which no rate would show. */
bool overlap_is_crowded(const struct overlap *overlap)
{
    return overlap->count > 0 && overlap->rounds[overlap->count - 1].changes >= BACKLOG_CHANGES &&
           !round_depth_allows_more(&overlap->depth, overlap->count);
}

void overlap_start(struct overlap *overlap, struct job *job, int64_t now_us)
{
    INVARIANT(overlap->count < COUNT_OF(overlap->rounds));
    size_t changes = plan(overlap, &job->batch);
    job->kind = overlap->count > 0 ? JOB_HEAD : JOB_APPLY;
    struct open_round *round = &overlap->rounds[overlap->count++];
    *round = (struct open_round){pool_start(overlap->pool, job, now_us), changes, now_us,
                                 .open_count = overlap->count};
    for (size_t i = 0; i < overlap->count; i++) {
        round->open_changes += overlap->rounds[i].changes;
    }
}

void overlap_finish(struct overlap *overlap, struct job *job)
{
    size_t at = 0;
    while (at < overlap->count && overlap->rounds[at].job != job) {
        at++;
    }
    INVARIANT(at < overlap->count && (at == 0 || !job->ok));
    struct open_round *round = &overlap->rounds[at];
    if (job->ok && round->changes >= BACKLOG_CHANGES) {
        round_depth_note(&overlap->depth, round->open_count, round->open_changes,
                         job->commit_us - round->started_us);
    }
    if (job->kind == JOB_HEAD && job->needs_order) {
        planner_note_conflict(overlap->planner);
    }
    if (round->is_abandoned) {
        job->error.kind = ERROR_NONE;
    }
    for (size_t i = at + 1; !job->ok && i < overlap->count; i++) {
        overlap->rounds[i].is_abandoned = true;
    }
    planner_close(overlap->planner, at);
    memmove(round, round + 1, (--overlap->count - at) * sizeof *round);
}

void overlap_resume(struct overlap *overlap, int64_t now_us)
{
    for (size_t i = 0; i < overlap->count; i++) {
        struct open_round *round = &overlap->rounds[i];
        if ((i == 0 || round->is_abandoned) && pool_is_waiting(overlap->pool, round->job)) {
            round->job->kind = round->is_abandoned ? JOB_ROLLBACK : JOB_TAIL;
            round->job->batch.waited_us = now_us - round->job->head_us;
            pool_resume(overlap->pool, round->job);
        }
    }
}
