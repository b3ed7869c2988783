#include "message/progress.h"

#include "base/invariant.h"
#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

void progress_free(struct progress *progress)
{
    free(progress->ranges);
    free(progress->diverged);
    *progress = (struct progress){0};
}

/* The index of the first range that reaches `lsn`, or the count if none does. */
static size_t first_reaching(const struct progress *progress, lsn_t lsn)
{
    size_t low = 0;
    size_t high = progress->range_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (progress->ranges[middle].through < lsn) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool progress_contains(const struct progress *progress, lsn_t lsn)
{
    if (lsn <= progress->watermark) {
        return true;
    }
    size_t at = first_reaching(progress, lsn);
    return at < progress->range_count && progress->ranges[at].after < lsn;
}

/* Moves the ranges from index `from` on, so that they start at index `to`. */
static void move_tail(struct progress *progress, size_t from, size_t to)
{
    size_t count = progress->range_count - from;
    if (count > 0) {
        memmove(progress->ranges + to, progress->ranges + from, count * sizeof *progress->ranges);
    }
    progress->range_count = to + count;
}

/* Whether the range at `index`, if there is one, begins above all that comes before it. */
static bool is_apart(const struct progress *progress, size_t index)
{
    lsn_t before = index > 0 ? progress->ranges[index - 1].through : progress->watermark;
    return index == progress->range_count || progress->ranges[index].after > before;
}

void progress_add(struct progress *progress, struct lsn_range range)
{
    if (range.through <= range.after || range.through <= progress->watermark) {
        return;
    }
    size_t first = first_reaching(progress, range.after);
    size_t end = first;
    for (; end < progress->range_count && progress->ranges[end].after <= range.through; end++) {
        range.after = lsn_min(range.after, progress->ranges[end].after);
        range.through = lsn_max(range.through, progress->ranges[end].through);
    }
    if (range.after <= progress->watermark) {
        INVARIANT(range.through > progress->watermark); /* Queues delete what lies below it. */
        progress->watermark = range.through;
        move_tail(progress, end, 0);
        INVARIANT(is_apart(progress, 0));
        return;
    }
    progress->ranges = mem_grow(progress->ranges, &progress->range_capacity,
                                progress->range_count + 1, sizeof *progress->ranges);
    move_tail(progress, end, first + 1);
    progress->ranges[first] = range;
    INVARIANT(is_apart(progress, first) && is_apart(progress, first + 1));
}

void progress_merge(struct progress *progress, const struct progress *other)
{
    progress_add(progress, (struct lsn_range){LSN_NONE, other->watermark});
    for (size_t i = 0; i < other->range_count; i++) {
        progress_add(progress, other->ranges[i]);
    }
    progress->highest_lsn = lsn_max(progress->highest_lsn, other->highest_lsn);
    if (other->source_time_us > progress->source_time_us) {
        progress->source_time_us = other->source_time_us;
    }
    if (progress->diverged == NULL) {
        progress->diverged = mem_strdup(other->diverged);
    }
}

bool progress_covers(const struct progress *progress, const struct progress *other)
{
    for (size_t i = 0; i < other->range_count; i++) {
        struct lsn_range range = other->ranges[i];
        size_t at = first_reaching(progress, range.through);
        if (range.through > progress->watermark &&
            (at == progress->range_count || progress->ranges[at].after > range.after)) {
            return false;
        }
    }
    return progress->watermark >= other->watermark;
}

lsn_t progress_top(const struct progress *progress)
{
    size_t count = progress->range_count;
    return count > 0 ? progress->ranges[count - 1].through : progress->watermark;
}
