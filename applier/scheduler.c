#include "applier/scheduler.h"

#include "base/clock.h"
#include "base/mem.h"

#include <stdlib.h>

/* A batch also ends at this much encoded data, which bounds an agent's time between commits. */
#define BATCH_MAX_BYTES (4 * MEBIBYTE)

#define QUIET_INTERVAL_US (50 * US_PER_MS)

struct entry {
    struct work work;
    struct stamps stamps; /* `taken_us` is 0 until it is first dispatched. */
};

struct scheduler {
    struct latency *latency;
    struct progress applied;
    lsn_t fed_lsn;

    /* The unapplied transactions, by ordinal, in a ring whose size is a power of two. */
    struct entry *ring;
    size_t ring_size;
    uint64_t head;
    uint64_t next; /* Those from `head` up to here are with the agent. */
    uint64_t tail;

    bool batch_out;
    int64_t retry_us;
    int64_t quiet_due_us;
};

static struct entry *entry_at(const struct scheduler *scheduler, uint64_t ordinal)
{
    return &scheduler->ring[ordinal & (scheduler->ring_size - 1)];
}

struct scheduler *scheduler_new(struct latency *latency)
{
    struct scheduler *scheduler = mem_zeroed(1, sizeof *scheduler);
    scheduler->latency = latency;
    scheduler->ring_size = 256;
    scheduler->ring = mem_zeroed(scheduler->ring_size, sizeof *scheduler->ring);
    return scheduler;
}

void scheduler_free(struct scheduler *scheduler)
{
    if (scheduler != NULL) {
        progress_free(&scheduler->applied);
        free(scheduler->ring);
        free(scheduler);
    }
}

bool scheduler_wants_more(const struct scheduler *scheduler, const struct schedule_rules *rules)
{
    if (scheduler->head == scheduler->tail) {
        return true;
    }
    return scheduler->fed_lsn < rules->limit &&
           scheduler->tail - scheduler->next < rules->batch_transactions;
}

static void grow_ring(struct scheduler *scheduler)
{
    size_t size = scheduler->ring_size * 2;
    struct entry *ring = mem_zeroed(size, sizeof *ring);
    for (uint64_t i = scheduler->head; i < scheduler->tail; i++) {
        ring[i & (size - 1)] = *entry_at(scheduler, i);
    }
    free(scheduler->ring);
    scheduler->ring = ring;
    scheduler->ring_size = size;
}

void scheduler_add(struct scheduler *scheduler, const struct work *work)
{
    if (progress_contains(&scheduler->applied, work->lsn)) {
        return;
    }
    if (scheduler->tail - scheduler->head == scheduler->ring_size) {
        grow_ring(scheduler);
    }
    *entry_at(scheduler, scheduler->tail++) = (struct entry){.work = *work};
}

void scheduler_fed_through(struct scheduler *scheduler, lsn_t lsn)
{
    scheduler->fed_lsn = lsn;
}

bool scheduler_sync(struct scheduler *scheduler, const struct progress *progress)
{
    if (!progress_covers(progress, &scheduler->applied)) {
        return false;
    }
    progress_merge(&scheduler->applied, progress);
    uint64_t kept = scheduler->head;
    for (uint64_t i = scheduler->head; i < scheduler->tail; i++) {
        if (!progress_contains(progress, entry_at(scheduler, i)->work.lsn)) {
            *entry_at(scheduler, kept++) = *entry_at(scheduler, i);
        }
    }
    scheduler->tail = kept;
    return true;
}

/* How far the gate lets the queue pass, short of the transaction `ordinal`; LSN_NONE if that one
 * is itself allowed, and will carry the position when it commits. */
static lsn_t quiet_through(const struct scheduler *scheduler, uint64_t ordinal, lsn_t limit)
{
    if (ordinal == scheduler->tail) {
        return lsn_min(limit, scheduler->fed_lsn);
    }
    return entry_at(scheduler, ordinal)->work.lsn > limit ? limit : LSN_NONE;
}

static bool is_skipped(const struct schedule_rules *rules, lsn_t lsn)
{
    for (size_t i = 0; i < rules->skip_count && rules->skips[i] <= lsn; i++) {
        if (rules->skips[i] == lsn) {
            return true;
        }
    }
    return false;
}

static size_t batch_length(const struct scheduler *scheduler, const struct schedule_rules *rules)
{
    size_t count = 0;
    size_t bytes = 0;
    while (scheduler->next + count < scheduler->tail && count < rules->batch_transactions &&
           bytes < BATCH_MAX_BYTES) {
        const struct work *work = &entry_at(scheduler, scheduler->next + count)->work;
        if (work->lsn > rules->limit) {
            break;
        }
        if (work->parcel == NULL) {
            return count > 0 ? count : 1; /* One that is streamed goes alone. */
        }
        bytes += work->transaction->size;
        count++;
    }
    return count;
}

static void fill_batch(struct scheduler *scheduler, const struct schedule_rules *rules,
                       int64_t now_us, struct batch *batch)
{
    batch->items = mem_alloc(batch->count * sizeof *batch->items);
    for (size_t i = 0; i < batch->count; i++) {
        uint64_t ordinal = scheduler->next++;
        struct entry *entry = entry_at(scheduler, ordinal);
        lsn_t lsn = entry->work.lsn;
        if (entry->stamps.taken_us == 0) {
            latency_take(scheduler->latency, lsn, now_us, &entry->stamps);
        }
        batch->items[i] = (struct batch_item){
            .work = entry->work,
            .through = lsn_max(lsn, quiet_through(scheduler, ordinal + 1, rules->limit)),
            .skip = is_skipped(rules, lsn),
            .ordinal = ordinal,
            .stamps = entry->stamps,
        };
    }
}

bool scheduler_take(struct scheduler *scheduler, const struct schedule_rules *rules, int64_t now_us,
                    struct batch *batch, int64_t *wake_us)
{
    if (scheduler->batch_out) {
        return false;
    }
    *batch = (struct batch){.count = batch_length(scheduler, rules)};
    int64_t due_us = scheduler->retry_us;
    if (batch->count == 0) {
        batch->quiet.after = scheduler->applied.watermark;
        batch->quiet.through = quiet_through(scheduler, scheduler->head, rules->limit);
        if (batch->quiet.through <= batch->quiet.after) {
            return false;
        }
        if (!rules->eager && scheduler->quiet_due_us > due_us) {
            due_us = scheduler->quiet_due_us;
        }
    }
    if (now_us < due_us) {
        *wake_us = due_us < *wake_us ? due_us : *wake_us;
        return false;
    }
    if (batch->count > 0) {
        fill_batch(scheduler, rules, now_us, batch);
    }
    scheduler->quiet_due_us = now_us + QUIET_INTERVAL_US;
    scheduler->batch_out = true;
    return true;
}

void scheduler_finish(struct scheduler *scheduler, const struct batch *batch, bool whole,
                      size_t committed, int64_t retry_us)
{
    if (whole || committed > 0) {
        batch_progress(batch, committed, &scheduler->applied);
    }
    scheduler->head += committed;
    scheduler->next = scheduler->head;
    scheduler->batch_out = false;
    scheduler->retry_us = whole ? 0 : retry_us;
}

const struct progress *scheduler_progress(const struct scheduler *scheduler)
{
    return &scheduler->applied;
}

const struct work *scheduler_oldest(const struct scheduler *scheduler)
{
    return scheduler->head < scheduler->tail ? &entry_at(scheduler, scheduler->head)->work : NULL;
}

lsn_t scheduler_next_lsn(const struct scheduler *scheduler)
{
    return scheduler->next < scheduler->tail ? entry_at(scheduler, scheduler->next)->work.lsn
                                             : LSN_MAX;
}
