#include "applier/schedule/scheduler.h"

#include "applier/schedule/dependency.h"
#include "applier/schedule/picker.h"
#include "base/backoff.h"
#include "base/invariant.h"
#include "base/mem.h"

#include <stdlib.h>

#define QUIET_INTERVAL_US (50 * US_PER_MS)

/* How far it looks past blocked transactions for others that could go. */
#define WINDOW_MIN 4096
#define WINDOW_MAX 262144
#define WINDOW_MAX_KEYS 300000

#define TABLE_BITS 64
#define RETRY_PARTS 4

struct scheduled_queue {
    struct latency *latency;
    struct progress applied;
    lsn_t added_lsn;
    uint64_t oldest_from; /* It has nothing unapplied before this. */
};

struct scheduler {
    struct scheduled_queue *queues;
    size_t queue_count;
    lsn_t added_lsn;
    lsn_t fed_lsn;

    struct window window;
    struct dependencies *dependencies;
    struct pick_memo memo;
    struct schedule_rules memo_rules; /* Under which the memo holds. */
    uint64_t analysed_end;            /* Those from here on were placed unseen. */
    bool has_unseen;
    uint64_t waiting_from; /* None before this is waiting. */
    uint64_t barrier_from; /* None before this is a barrier that is still to be applied. */

    int64_t taken_us; /* When the last batch went out. */
    size_t batches_out;
    size_t retries_out;
    size_t out_on_table[TABLE_BITS];

    /* Batches that overlap. While there is one, all that are out are such, and form one run. */
    size_t rounds_out;
    uint64_t rounds_end; /* The ordinal after that run; 0 if there is none. */
    lsn_t rounds_through;
    bool round_failed;

    size_t failed_count;
    uint64_t in_order_end;
    int64_t quiet_due_us;
    int64_t quiet_retry_us;
};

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
static bool has_room(const struct scheduler *scheduler, const struct schedule_rules *rules,
                     uint64_t end)
{
    const struct window *window = &scheduler->window;
    uint64_t from = scheduler->memo.from > window->head ? scheduler->memo.from : window->head;
    size_t batch = rules->batch_transactions * scheduler->queue_count; /* Each may have a part. */
    size_t most = 2 * (rules->agents + 1) * batch;
    most = most < WINDOW_MIN ? WINDOW_MIN : most;
    return end - from < batch && end - window->head < most && end - window->head < WINDOW_MAX &&
           window->key_count < WINDOW_MAX_KEYS;
}

bool scheduler_wants_more(const struct scheduler *scheduler, const struct schedule_rules *rules)
{
    const struct window *window = &scheduler->window;
    return window->head == window->tail ||
           (scheduler->fed_lsn < rules->limit && has_room(scheduler, rules, window->tail));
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
    window->placed =
        scheduler->analysed_end > window->head ? scheduler->analysed_end : window->head;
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
    if (window->placed == window->tail || (!has_room(scheduler, rules, window->placed) &&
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

static void mark_done(struct scheduler *scheduler, struct entry *entry)
{
    scheduler->failed_count -= entry->failures > 0;
    entry->state = ENTRY_DONE;
}

static void move_on(struct scheduler *scheduler, uint64_t first_done, int64_t now_us)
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
            mark_done(scheduler, entry);
            first_done = i;
        }
    }
    move_on(scheduler, first_done, now_us);
    place_all_again(scheduler);
    return true;
}

/* How far the gate lets the queue pass, short of the transaction `ordinal`; LSN_NONE if that one
 * is itself allowed, and will carry the position when it commits. */
static lsn_t quiet_through(const struct scheduler *scheduler, uint64_t ordinal, lsn_t limit)
{
    if (ordinal == scheduler->window.tail) {
        return lsn_min(limit, scheduler->fed_lsn);
    }
    return window_at(&scheduler->window, ordinal)->work.lsn > limit ? limit : LSN_NONE;
}

/* Work that has been blocked before never takes the last agent from work that has not. */
static enum retry_policy retry_policy(const struct scheduler *scheduler,
                                      const struct schedule_rules *rules)
{
    if (scheduler->failed_count == 0) {
        return RETRIES_NONE;
    }
    if (scheduler->retries_out + 1 < rules->agents) {
        return RETRIES_IN_TURN;
    }
    return scheduler->retries_out == 0 ? RETRIES_LAST : RETRIES_NONE;
}

static void pick(struct scheduler *scheduler, const struct schedule_rules *rules, int64_t now_us,
                 struct batch *batch)
{
    bool redoing = scheduler->window.head < scheduler->in_order_end;
    struct pick_rules picking = {
        .limit = rules->limit,
        .now_us = now_us,
        .size = rules->batch_transactions,
        .in_order = rules->in_order || redoing,
        .by_table = rules->agents_per_table > 0,
        .retries = retry_policy(scheduler, rules),
        .from = scheduler->rounds_end,
    };
    for (size_t bit = 0; picking.by_table && bit < TABLE_BITS; bit++) {
        picking.full_tables |= (uint64_t)(scheduler->out_on_table[bit] >= rules->agents_per_table)
                               << bit;
    }
    const struct schedule_rules *old = &scheduler->memo_rules;
    if (old->agents != rules->agents || old->agents_per_table != rules->agents_per_table ||
        old->in_order != rules->in_order) {
        scheduler->memo = (struct pick_memo){0};
        scheduler->memo_rules = *rules;
    }
    *batch = (struct batch){0};
    /* What has failed goes alone, so that no later round's locks can be in its way. */
    bool overlaps = rules->overlaps && !redoing && scheduler->failed_count == 0;
    bool may_join =
        scheduler->rounds_out > 0 ? overlaps && !scheduler->round_failed : !picking.in_order;
    if (scheduler->batches_out == 0 || may_join) {
        picker_pick(&scheduler->window, &picking, &scheduler->memo, batch);
    }
    batch->overlaps = overlaps && batch->count > 0;
    batch->in_order |= batch->overlaps;
}

static void fill_items(struct scheduler *scheduler, const struct schedule_rules *rules,
                       int64_t now_us, struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        uint64_t ordinal = batch->items[i].ordinal;
        struct entry *entry = window_at(&scheduler->window, ordinal);
        lsn_t lsn = entry->work.lsn;
        const struct scheduled_queue *queue = &scheduler->queues[entry->work.queue];
        INVARIANT(lsn <= rules->limit && !progress_contains(&queue->applied, lsn));
        entry->state = ENTRY_RUNNING;
        if (entry->stamps.taken_us == 0) {
            latency_take(queue->latency, lsn, now_us, &entry->stamps);
        }
        batch->items[i] = (struct batch_item){
            .work = entry->work,
            .through = lsn_max(lsn, quiet_through(scheduler, ordinal + 1, rules->limit)),
            .ordinal = ordinal,
            .stamps = entry->stamps,
        };
    }
}

static bool take_quiet(const struct scheduler *scheduler, const struct schedule_rules *rules,
                       int64_t now_us, struct batch *batch, int64_t *wake_us)
{
    batch->in_order = true;
    batch->quiet_through = quiet_through(scheduler, scheduler->window.head, rules->limit);
    if (scheduler->batches_out > 0 || batch->quiet_through <= batch->after) {
        return false;
    }
    int64_t due_us = rules->eager ? scheduler->quiet_retry_us : scheduler->quiet_due_us;
    if (due_us > now_us) {
        clock_wake_by(wake_us, due_us);
    }
    return due_us <= now_us;
}

static void count_out(struct scheduler *scheduler, const struct batch *batch, size_t step)
{
    scheduler->batches_out += step;
    scheduler->rounds_out += batch->overlaps ? step : 0;
    scheduler->retries_out += batch->is_retry ? step : 0;
    for (uint64_t tables = batch->tables; tables != 0; tables &= tables - 1) {
        scheduler->out_on_table[__builtin_ctzll(tables)] += step;
    }
}

static bool is_gathering(const struct scheduler *scheduler, const struct schedule_rules *rules,
                         int64_t now_us, int64_t *wake_us)
{
    int64_t due_us = scheduler->taken_us + rules->gather_us;
    if (scheduler->batches_out == 0 || now_us >= due_us ||
        !has_room(scheduler, rules, scheduler->window.placed)) {
        return false;
    }
    clock_wake_by(wake_us, due_us);
    return true;
}

bool scheduler_take(struct scheduler *scheduler, const struct schedule_rules *rules, int64_t now_us,
                    struct batch *batch, int64_t *wake_us)
{
    if (scheduler->batches_out >= rules->agents ||
        is_gathering(scheduler, rules, now_us, wake_us)) {
        return false;
    }
    INVARIANT(rules->in_order || scheduler->queue_count == 1);
    pick(scheduler, rules, now_us, batch);
    batch->after =
        scheduler->rounds_out > 0 ? scheduler->rounds_through : scheduler_watermark(scheduler);
    if (batch->count == 0 && !take_quiet(scheduler, rules, now_us, batch, wake_us)) {
        if (scheduler->memo.due_us > now_us) {
            clock_wake_by(wake_us, scheduler->memo.due_us);
        }
        return false;
    }
    fill_items(scheduler, rules, now_us, batch);
    INVARIANT(batch_highest_lsn(batch) <= rules->limit);
    scheduler->taken_us = now_us;
    scheduler->quiet_due_us = now_us + QUIET_INTERVAL_US;
    count_out(scheduler, batch, 1);
    if (batch->overlaps) {
        scheduler->rounds_end = batch->items[batch->count - 1].ordinal + 1;
        scheduler->rounds_through = batch_highest_lsn(batch);
    }
    return true;
}

static void put_back(struct scheduler *scheduler, const struct batch *batch, size_t committed,
                     bool blocked, int64_t now_us)
{
    int64_t retry_us = 0;
    size_t parts = batch->is_retry ? RETRY_PARTS : 1;
    for (size_t i = committed; i < batch->count; i++) {
        struct entry *entry = window_at(&scheduler->window, batch->items[i].ordinal);
        entry->state = ENTRY_WAITING;
        if (blocked) {
            retry_us = i == committed ? now_us + backoff_us(entry->failures) : retry_us;
            entry->retry_us = retry_us;
            entry->retry_size = (uint32_t)((batch->count + parts - 1) / parts);
            scheduler->failed_count += entry->failures == 0;
            entry->failures = (uint8_t)(entry->failures + (entry->failures < UINT8_MAX));
        }
    }
    scheduler->waiting_from = 0;
}

void scheduler_finish(struct scheduler *scheduler, const struct batch *batch, size_t committed,
                      enum batch_outcome outcome, int64_t now_us)
{
    INVARIANT(scheduler->batches_out > 0 && committed <= batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        INVARIANT(window_at(&scheduler->window, batch->items[i].ordinal)->state == ENTRY_RUNNING);
    }
    count_out(scheduler, batch, SIZE_MAX);
    scheduler->round_failed |= outcome != BATCH_COMMITTED;
    if (scheduler->rounds_out == 0) {
        scheduler->round_failed = false;
        scheduler->rounds_end = 0;
    }
    scheduler->memo = (struct pick_memo){.from = scheduler->rounds_end};
    for (size_t i = 0; (outcome == BATCH_COMMITTED || committed > 0) && i < scheduler->queue_count;
         i++) {
        batch_progress(batch, committed, i, &scheduler->queues[i].applied);
    }
    if (batch->count == 0) {
        if (outcome == BATCH_BLOCKED) {
            scheduler->quiet_retry_us = scheduler->quiet_due_us = now_us + QUIET_INTERVAL_US;
        }
        return;
    }
    for (size_t i = 0; i < committed; i++) {
        mark_done(scheduler, window_at(&scheduler->window, batch->items[i].ordinal));
    }
    if (outcome != BATCH_COMMITTED) {
        put_back(scheduler, batch, committed, outcome == BATCH_BLOCKED, now_us);
    }
    uint64_t end = batch->items[batch->count - 1].ordinal + 1;
    if (outcome == BATCH_REDO_IN_ORDER && end > scheduler->in_order_end) {
        scheduler->in_order_end = end;
    }
    if (committed > 0) {
        move_on(scheduler, batch->items[0].ordinal, now_us);
    }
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
    *at = *at > window->head ? *at : window->head;
    while (*at < window->tail &&
           (window_at(window, *at)->work.queue != queue || window_is_done(window, *at))) {
        ++*at;
    }
    return *at < window->tail ? &window_at(window, *at)->work : NULL;
}

const struct work *scheduler_next_barrier(struct scheduler *scheduler)
{
    const struct window *window = &scheduler->window;
    uint64_t at = scheduler->barrier_from > window->head ? scheduler->barrier_from : window->head;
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
    uint64_t at = scheduler->waiting_from > window->head ? scheduler->waiting_from : window->head;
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
