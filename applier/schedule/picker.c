#include "applier/schedule/picker.h"

#include "base/invariant.h"
#include "base/mem.h"

/* A batch also ends at this much encoded data, which bounds an agent's time between commits. */
#define BATCH_MAX_BYTES (4 * MEBIBYTE)

enum fit {
    FIT_NOW,
    FIT_ANOTHER_BATCH,
    FIT_BLOCKED, /* Until a batch ends or a back-off does. */
};

struct pick {
    struct window *window;
    const struct pick_rules *rules;
    struct pick_memo *memo;
    struct batch *batch;
    size_t capacity;
    size_t size; /* The most transactions. */
    size_t transactions;
    size_t bytes;
    unsigned most_failures;
    uint64_t clear;   /* Everything before this is done or picked. */
    int64_t ready_us; /* The latest of those picked. */
};

static bool waits_are_over(const struct pick *pick, uint64_t ordinal, const struct entry *entry)
{
    for (size_t i = 0; i < entry->wait_count; i++) {
        if (window_at(pick->window, ordinal - entry->waits[i])->state != ENTRY_PICKED) {
            return false;
        }
    }
    return entry->after_all < pick->clear;
}

static bool suits_batch(const struct pick *pick, const struct entry *entry)
{
    const struct batch *batch = pick->batch;
    if (entry->failures > pick->most_failures) {
        return false;
    }
    if (batch->count == 0) {
        return true;
    }
    if (entry->work.set == NULL) {
        return false;
    }
    if (pick->rules->in_order) {
        return true;
    }
    /* One that waits for a part of this batch shares its fate in any case. */
    bool is_tied = entry->wait_count > 0 || entry->after_all >= batch->items[0].ordinal;
    return (entry->failures > 0) == batch->is_retry &&
           (!(pick->rules->by_table || batch->is_retry) || is_tied ||
            entry->tables == batch->tables);
}

static enum fit judge(const struct pick *pick, uint64_t ordinal, const struct entry *entry)
{
    const struct pick_rules *rules = pick->rules;
    if (entry->retry_us > rules->now_us) {
        if (pick->memo->due_us == 0 || entry->retry_us < pick->memo->due_us) {
            pick->memo->due_us = entry->retry_us;
        }
        return FIT_BLOCKED;
    }
    if (!rules->in_order &&
        (!waits_are_over(pick, ordinal, entry) || (entry->tables & rules->full_tables) != 0 ||
         (entry->failures > 0 && rules->retries == RETRIES_NONE))) {
        return FIT_BLOCKED;
    }
    return suits_batch(pick, entry) ? FIT_NOW : FIT_ANOTHER_BATCH;
}

/* Among the transactions that could begin a batch. */
static unsigned fewest_failures(const struct pick *pick, uint64_t ordinal)
{
    unsigned floor = pick->rules->retries == RETRIES_LAST ? 0 : 1;
    unsigned fewest = UINT8_MAX;
    for (; ordinal < pick->window->placed && fewest > floor; ordinal++) {
        const struct entry *entry = window_at(pick->window, ordinal);
        if (entry->state == ENTRY_WAITING && entry->failures >= floor && entry->failures < fewest &&
            entry->work.lsn <= pick->rules->limit && judge(pick, ordinal, entry) == FIT_NOW) {
            fewest = entry->failures;
        }
    }
    return fewest;
}

static void inherit_readiness(struct pick *pick, uint64_t ordinal, struct entry *entry)
{
    int64_t *ready_us = &entry->stamps.ready_us;
    if (entry->stamps.taken_us != 0) {
        return;
    }
    for (size_t i = 0; i < entry->wait_count; i++) {
        int64_t theirs_us = window_at(pick->window, ordinal - entry->waits[i])->stamps.ready_us;
        *ready_us = theirs_us > *ready_us ? theirs_us : *ready_us;
    }
    if (entry->after_all >= pick->window->head && pick->ready_us > *ready_us) {
        *ready_us = pick->ready_us;
    }
    pick->ready_us = *ready_us > pick->ready_us ? *ready_us : pick->ready_us;
}

/* Returns whether the batch has room for more. */
static bool take(struct pick *pick, uint64_t ordinal, struct entry *entry)
{
    struct batch *batch = pick->batch;
    inherit_readiness(pick, ordinal, entry);
    entry->state = ENTRY_PICKED;
    if (batch->count == 0) {
        batch->is_retry = entry->failures > 0 && !pick->rules->in_order;
        if (batch->is_retry && entry->retry_size < pick->size) {
            pick->size = entry->retry_size;
        }
    }
    batch->in_order = ordinal == pick->clear;
    batch->tables |= entry->tables;
    pick->transactions += batch->count == 0 || !window_continues(pick->window, ordinal);
    batch->items = mem_grow(batch->items, &pick->capacity, batch->count + 1, sizeof *batch->items);
    batch->items[batch->count++].ordinal = ordinal;
    if (entry->work.set == NULL) {
        return false; /* One that is streamed has a batch to itself. */
    }
    pick->bytes += entry->work.transaction->size;
    return pick->transactions < pick->size && pick->bytes < BATCH_MAX_BYTES;
}

/* Takes the other queues' parts of the transaction that the batch ends with, however full it is. */
static void take_remaining_parts(struct pick *pick)
{
    const struct batch *batch = pick->batch;
    uint64_t ordinal = batch->count > 0 ? batch->items[batch->count - 1].ordinal + 1 : 0;
    for (; window_continues(pick->window, ordinal); ordinal++) {
        struct entry *entry = window_at(pick->window, ordinal);
        INVARIANT(pick->rules->in_order && ordinal < pick->window->placed);
        if (entry->state == ENTRY_WAITING) {
            pick->clear = ordinal;
            take(pick, ordinal, entry);
        }
    }
}

void picker_pick(struct window *window, const struct pick_rules *rules, struct pick_memo *memo,
                 struct batch *batch)
{
    if (rules->in_order || (memo->due_us != 0 && memo->due_us <= rules->now_us)) {
        *memo = (struct pick_memo){.from = rules->from};
    }
    *batch = (struct batch){0};
    struct pick pick = {window,
                        rules,
                        memo,
                        batch,
                        .size = rules->size,
                        .most_failures = UINT8_MAX,
                        .clear = window->head};
    uint64_t passed_over = UINT64_MAX;
    uint64_t ordinal = window_from(window, memo->from);
    if (rules->retries != RETRIES_NONE && !rules->in_order) {
        pick.most_failures = fewest_failures(&pick, ordinal);
    }
    for (bool room = true; room && ordinal < window->placed; ordinal++) {
        struct entry *entry = window_at(window, ordinal);
        if (entry->work.lsn > rules->limit) {
            break;
        }
        if (entry->state == ENTRY_WAITING) {
            enum fit fit = judge(&pick, ordinal, entry);
            room = fit == FIT_NOW ? take(&pick, ordinal, entry) : !rules->in_order;
            if (fit == FIT_ANOTHER_BATCH && ordinal < passed_over) {
                passed_over = ordinal;
            }
        }
        if (ordinal == pick.clear && (entry->state == ENTRY_PICKED || entry->state == ENTRY_DONE)) {
            pick.clear++;
        }
    }
    take_remaining_parts(&pick);
    memo->from = passed_over < ordinal ? passed_over : ordinal;
}
