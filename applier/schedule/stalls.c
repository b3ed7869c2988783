#include "applier/schedule/stalls.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

void stalls_free(struct stalls *stalls)
{
    free(stalls->changes);
    *stalls = (struct stalls){0};
}

/* How many changes came at or before `us`. */
static size_t count_through(const struct stalls *stalls, int64_t us)
{
    size_t low = 0;
    size_t high = stalls->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (stalls->changes[middle].since_us <= us) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static struct stall_times totals_at(const struct stalls *stalls, int64_t us)
{
    size_t count = count_through(stalls, us);
    if (count == 0) {
        return stalls->count > 0 ? stalls->changes[0].before : (struct stall_times){0};
    }
    const struct stall_change *change = &stalls->changes[count - 1];
    struct stall_times totals = change->before;
    if (change->cause != STALL_NONE) {
        totals.us[change->cause] += us - change->since_us;
    }
    return totals;
}

void stalls_note(struct stalls *stalls, enum stall_cause cause, int64_t since_us, int64_t now_us)
{
    struct stall_change last = {0};
    if (stalls->count > 0) {
        last = stalls->changes[stalls->count - 1];
    }
    if (cause == last.cause) {
        return;
    }
    int64_t free_from_us = last.cause == STALL_NONE ? last.since_us : now_us;
    struct stall_change change = {
        .since_us = since_us > free_from_us ? since_us : free_from_us,
        .cause = cause,
    };
    change.before = totals_at(stalls, change.since_us);
    stalls->changes =
        mem_grow(stalls->changes, &stalls->capacity, stalls->count + 1, sizeof *stalls->changes);
    stalls->changes[stalls->count++] = change;
}

struct stall_times stalls_between(const struct stalls *stalls, int64_t from_us, int64_t to_us)
{
    struct stall_times times = totals_at(stalls, to_us);
    struct stall_times before = totals_at(stalls, from_us);
    for (size_t i = 0; i < STALL_CAUSES; i++) {
        times.us[i] -= before.us[i];
    }
    return times;
}

void stalls_forget(struct stalls *stalls, int64_t us)
{
    size_t count = count_through(stalls, us);
    if (count > 1) {
        stalls->count -= count - 1;
        memmove(stalls->changes, stalls->changes + count - 1,
                stalls->count * sizeof *stalls->changes);
    }
}
