#include "queue/kafka/anchors.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

/* Two anchors nearer than this are read in one fetch anyway. */
#define NEAR_RECORDS 1024
#define NEAR_BYTES (256 * 1024)

struct kafka_anchor kafka_anchor_of(const struct kafka_state *state, int64_t offset)
{
    return (struct kafka_anchor){
        .offset = offset,
        .sequence = state->end.sequence + (state->partial_size > 0 ? 2 : 1),
        .bytes = state->end.bytes,
    };
}

void kafka_anchors_free(struct kafka_anchors *anchors)
{
    free(anchors->items);
}

static bool are_near(const struct kafka_anchor *earlier, const struct kafka_anchor *later)
{
    return later->offset - earlier->offset < NEAR_RECORDS &&
           later->bytes - earlier->bytes < NEAR_BYTES;
}

/* How many are at or below both limits. */
static size_t count_within(const struct kafka_anchors *anchors, int64_t offset, int64_t sequence)
{
    size_t low = 0;
    size_t high = anchors->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct kafka_anchor *anchor = &anchors->items[middle];
        if (anchor->offset <= offset && anchor->sequence <= sequence) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void kafka_anchors_add(struct kafka_anchors *anchors, struct kafka_anchor anchor)
{
    size_t at = count_within(anchors, anchor.offset, INT64_MAX);
    struct kafka_anchor *items = anchors->items;
    if (at > 0 && (items[at - 1].offset == anchor.offset ||
                   (at < anchors->count && are_near(&items[at - 1], &anchor)))) {
        return;
    }
    if (at == anchors->count && at >= 2 && are_near(&items[at - 2], &items[at - 1])) {
        items[at - 1] = anchor;
        return;
    }
    items = anchors->items = mem_grow(items, &anchors->capacity, anchors->count + 1, sizeof anchor);
    memmove(items + at + 1, items + at, (anchors->count - at) * sizeof anchor);
    items[at] = anchor;
    anchors->count++;
}

void kafka_anchors_forget_below(struct kafka_anchors *anchors, int64_t offset)
{
    size_t gone = count_within(anchors, offset - 1, INT64_MAX);
    if (gone > 0) {
        anchors->count -= gone;
        memmove(anchors->items, anchors->items + gone, anchors->count * sizeof *anchors->items);
    }
}

size_t kafka_anchors_before(const struct kafka_anchors *anchors, int64_t sequence)
{
    return count_within(anchors, INT64_MAX, sequence);
}
