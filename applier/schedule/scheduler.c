/* The scheduler's window: what enters it, what each entry waits for, and what is applied. */
#include "applier/schedule/scheduler_state.h"

#include "base/invariant.h"
#include "base/mem.h"

#include <stdlib.h>

/* How far it looks past blocked transactions for others that could go. */
#define WINDOW_MIN 4096
#define WINDOW_MAX 262144
#define WINDOW_MAX_KEYS 300000

struct scheduler *scheduler_new(struct latency *const *latencies, size_t queue_count)
{
    struct scheduler *scheduler = mem_zeroed(1, sizeof *scheduler);
    scheduler->queues = mem_zeroed(queue_count, sizeof *scheduler->queues);
    scheduler->queue_count = queue_count;
    for (size_t i = 0; i < queue_count; i++) {
        scheduler->queues[i].latency = latencies[i];
    }
    scheduler->dependencies = dependencies_new();
    window_init(&scheduler->window);
    return scheduler;
}

void scheduler_free(struct scheduler *scheduler)
{
    if (scheduler != NULL) {
        for (size_t i = 0; i < scheduler->queue_count; i++) {
            progress_free(&scheduler->queues[i].applied);
        }
        free(scheduler->queues);
        dependencies_free(scheduler->dependencies);
        window_free(&scheduler->window);
        free(scheduler);
    }
}

/* It stays a batch ahead of the picker, so that a transaction's waits are seen from their start. */
bool scheduler_has_room(const struct scheduler *scheduler, const struct schedule_rules *rules,
                        uint64_t end)
{
    const struct window *window = &scheduler->window;
    uint64_t from = window_from(window, scheduler->memo.from);
    size_t batch = rules->batch_transactions * scheduler->queue_count; /* Each may have a part. */
    size_t most = 2 * (rules->agents + 1) * batch;
    most = most < WINDOW_MIN ? WINDOW_MIN : most;
    return end - from < batch && end - window->head < most && end - window->head < WINDOW_MAX &&
           window->key_count < WINDOW_MAX_KEYS;
}

bool scheduler_wants_more(const struct scheduler *scheduler, const struct schedule_rules *rules)
{
    const struct window *window = &scheduler->window;
    return window->head == window->tail || (scheduler->fed_lsn < rules->limit &&
                                            scheduler_has_room(scheduler, rules, window->tail));
}

void scheduler_add(struct scheduler *scheduler, const struct work *work)
{
    struct scheduled_queue *queue = &scheduler->queues[work->queue];
    INVARIANT(work->lsn > queue->added_lsn && work->lsn >= scheduler->added_lsn);
    /* Committing it records everything above `after` as applied. */
    INVARIANT(work->after >= queue->added_lsn);
    scheduler->added_lsn = queue->added_lsn = work->lsn;
    if (!progress_contains(&queue->applied, work->lsn)) {
        window_push(&scheduler->window, work);
    }
}

void scheduler_fed_through(struct scheduler *scheduler, lsn_t lsn)
{
    scheduler->fed_lsn = lsn;
}

/* What was placed unseen goes alone, so one blocked transaction would still hold up all the rest.
 */
static void place_unseen_again(struct scheduler *scheduler)
{
    struct window *window = &scheduler->window;
    window->placed = window_from(window, scheduler->analysed_end);
    dependencies_fence(scheduler->dependencies, window);
    scheduler->memo = (struct pick_memo){0};
    scheduler->has_unseen = false;
}

const struct work *scheduler_unplaced(struct scheduler *scheduler,
                                      const struct schedule_rules *rules)
{
    if (scheduler->has_unseen && !rules->in_order) {
        place_unseen_again(scheduler);
    }
    const struct window *window = &scheduler->window;
    if (window->placed == window->tail || (!scheduler_has_room(scheduler, rules, window->placed) &&
                                           !window_continues(window, window->placed))) {
        return NULL;
    }
    const struct work *work = &window_at(window, window->placed)->work;
    return work->lsn <= rules->limit ? work : NULL;
}

void scheduler_place(struct scheduler *scheduler, const struct write_set *writes)
{
    static const struct write_set unseen = {.alone = true};
    struct window *window = &scheduler->window;
    if (window_is_done(window, window->placed)) {
        window->placed++; /* Nothing may wait on it, or through it. */
        return;
    }
    dependencies_place(scheduler->dependencies, window, writes != NULL ? writes : &unseen);
    scheduler->has_unseen |= writes == NULL;
    if (writes != NULL) {
        scheduler->analysed_end = window->placed;
    }
}

void scheduler_mark_done(struct scheduler *scheduler, struct entry *entry)
{
    scheduler->failed_count -= entry->failures > 0;
    entry->state = ENTRY_DONE;
}

void scheduler_move_on(struct scheduler *scheduler, uint64_t first_done, int64_t now_us)
{
    window_retire(&scheduler->window);
    dependencies_release(&scheduler->window, first_done, scheduler->analysed_end, now_us);
}

/* Waits were worked out from the target's tables as they were, and those may have changed. */
static void place_all_again(struct scheduler *scheduler)
{
    struct window *window = &scheduler->window;
    for (uint64_t i = window->head; i < window->tail; i++) {
        window_at(window, i)->wait_count = 0;
        window_at(window, i)->key_count = 0;
    }
    window->key_count = 0;
    window->placed = scheduler->analysed_end = window->head;
    dependencies_free(scheduler->dependencies);
    scheduler->dependencies = dependencies_new();
    scheduler->memo = (struct pick_memo){0};
    scheduler->has_unseen = false;
}

bool scheduler_sync(struct scheduler *scheduler, const struct progress *progress, int64_t now_us)
{
    for (size_t i = 0; i < scheduler->queue_count; i++) {
        if (!progress_covers(&progress[i], &scheduler->queues[i].applied)) {
            return false;
        }
    }
    for (size_t i = 0; i < scheduler->queue_count; i++) {
        progress_merge(&scheduler->queues[i].applied, &progress[i]);
    }
    struct window *window = &scheduler->window;
    uint64_t first_done = window->tail;
    for (uint64_t i = window->tail; i-- > window->head;) {
        struct entry *entry = window_at(window, i);
        if (entry->state != ENTRY_DONE &&
            progress_contains(&progress[entry->work.queue], entry->work.lsn)) {
            scheduler_mark_done(scheduler, entry);
            first_done = i;
        }
    }
    scheduler_move_on(scheduler, first_done, now_us);
    place_all_again(scheduler);
    return true;
}

const struct progress *scheduler_progress(const struct scheduler *scheduler, size_t queue)
{
    return &scheduler->queues[queue].applied;
}

lsn_t scheduler_watermark(const struct scheduler *scheduler)
{
    lsn_t lowest = LSN_MAX;
    for (size_t i = 0; i < scheduler->queue_count; i++) {
        lowest = lsn_min(lowest, scheduler->queues[i].applied.watermark);
    }
    return lowest;
}

bool scheduler_is_empty(const struct scheduler *scheduler)
{
    return scheduler->window.head == scheduler->window.tail;
}

const struct work *scheduler_oldest(struct scheduler *scheduler, size_t queue)
{
    const struct window *window = &scheduler->window;
    uint64_t *at = &scheduler->queues[queue].oldest_from;
    *at = window_from(window, *at);
    while (*at < window->tail &&
           (window_at(window, *at)->work.queue != queue || window_is_done(window, *at))) {
        ++*at;
    }
    return *at < window->tail ? &window_at(window, *at)->work : NULL;
}

const struct work *scheduler_next_barrier(struct scheduler *scheduler)
{
    const struct window *window = &scheduler->window;
    uint64_t at = window_from(window, scheduler->barrier_from);
    while (at < window->tail &&
           (window_at(window, at)->work.barrier == BARRIER_NONE || window_is_done(window, at))) {
        at++;
    }
    scheduler->barrier_from = at;
    return at < window->tail ? &window_at(window, at)->work : NULL;
}

lsn_t scheduler_next_lsn(struct scheduler *scheduler)
{
    const struct window *window = &scheduler->window;
    uint64_t at = window_from(window, scheduler->waiting_from);
    while (at < window->tail && window_at(window, at)->state != ENTRY_WAITING) {
        at++;
    }
    scheduler->waiting_from = at;
    return at < window->tail ? window_at(window, at)->work.lsn : LSN_MAX;
}

bool scheduler_is_retrying(const struct scheduler *scheduler)
{
    return scheduler->failed_count > 0;
}
