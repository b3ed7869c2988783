/* The scheduler's batches: when one goes out, and what becomes of its transactions. */
#include "applier/schedule/scheduler_state.h"

#include "base/backoff.h"
#include "base/invariant.h"

#define QUIET_INTERVAL_US (50 * US_PER_MS)
#define RETRY_PARTS 4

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
        !scheduler_has_room(scheduler, rules, scheduler->window.placed)) {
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
        scheduler_mark_done(scheduler, window_at(&scheduler->window, batch->items[i].ordinal));
    }
    if (outcome != BATCH_COMMITTED) {
        put_back(scheduler, batch, committed, outcome == BATCH_BLOCKED, now_us);
    }
    uint64_t end = batch->items[batch->count - 1].ordinal + 1;
    if (outcome == BATCH_REDO_IN_ORDER && end > scheduler->in_order_end) {
        scheduler->in_order_end = end;
    }
    if (committed > 0) {
        scheduler_move_on(scheduler, batch->items[0].ordinal, now_us);
    }
}
