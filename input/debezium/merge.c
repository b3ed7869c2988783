#include "input/debezium/merge.h"

#include "base/invariant.h"
#include "base/mem.h"
#include "input/debezium/new_snapshot.h"

#include <stdlib.h>
#include <xxhash.h>

#define PLAIN_GROUP_SIZE 64 /* With no repeats to find, a group may end anywhere but in a pair. */

void merge_free(struct merge *merge)
{
    free(merge->heap);
    free(merge->group);
}

static bool at_one_position(const struct entry *a, const struct entry *b)
{
    return a->position == b->position && a->event.row == b->event.row;
}

static bool precedes(const struct merge *merge, const struct merged *a, const struct merged *b)
{
    if (!merge->gathering->has_repeats) {
        return a->entry.number < b->entry.number;
    }
    if (a->entry.position != b->entry.position) {
        return a->entry.position < b->entry.position;
    }
    if (a->entry.event.row != b->entry.event.row) {
        return a->entry.event.row < b->entry.event.row;
    }
    if ((a->entry.half == HALF_DELETE) != (b->entry.half == HALF_DELETE)) {
        return a->entry.half == HALF_DELETE;
    }
    return a->run_id != b->run_id ? a->run_id < b->run_id : a->entry.number < b->entry.number;
}

static void sift_down(struct merge *merge, size_t i)
{
    struct merged *heap = merge->heap;
    for (size_t child = 2 * i + 1; child < merge->heap_count; child = 2 * i + 1) {
        child += child + 1 < merge->heap_count && precedes(merge, &heap[child + 1], &heap[child]);
        if (!precedes(merge, &heap[child], &heap[i])) {
            break;
        }
        struct merged parent = heap[i];
        heap[i] = heap[child];
        heap[child] = parent;
        i = child;
    }
}

static uint64_t identity_of(const struct entry *entry)
{
    size_t size = entry->event.key_size > 0
                      ? entry->event.key_size
                      : (size_t)entry->event.before_size + entry->event.after_size;
    return XXH3_64bits_withSeed(entry + 1, size,
                                entry->event.collection->table.id << 8 | (uint8_t)entry->op);
}

/* Takes the next record of the segment. */
static bool load(const struct merge *merge, struct merged *head, struct error *err)
{
    const struct entry *entry;
    head->at = head->next;
    if (!entry_peek(merge->gathering->backlog, head->partition, &head->at, &entry, err)) {
        return false;
    }
    INVARIANT(entry != NULL);
    head->entry = *entry;
    head->identity = merge->gathering->has_repeats ? identity_of(entry) : 0;
    head->left--;
    head->next = head->at;
    backlog_step(&head->next);
    return true;
}

bool merge_start(struct merge *merge, struct gathering *gathering, struct error *err)
{
    merge->gathering = gathering;
    merge->events = 0;
    merge->heap_count = GATHERED_COUNT(gathering->segments, struct segment);
    merge->heap =
        mem_grow(merge->heap, &merge->heap_capacity, merge->heap_count + 1, sizeof *merge->heap);
    for (size_t i = 0; i < merge->heap_count; i++) {
        const struct segment *segment = GATHERED(gathering->segments, struct segment) + i;
        merge->heap[i] = (struct merged){
            .partition = segment->partition,
            .next = segment->start,
            .left = segment->count,
            .run = segment->run,
            .run_id = gathering->runs[segment->run],
        };
        if (!load(merge, &merge->heap[i], err)) {
            return false;
        }
    }
    for (size_t i = merge->heap_count / 2; i-- > 0;) {
        sift_down(merge, i);
    }
    return true;
}

/* Rows of a table with no key can be alike and share a position, as after COPY. The second such
 * row of one run then repeats the second of another. */
static void place_last(struct merge *merge)
{
    size_t index = merge->group_count - 1;
    struct merged *last = &merge->group[index];
    size_t earlier = merge->gathering->has_repeats ? index : 0;
    last->twin_number = 0;
    for (size_t i = 0; i < earlier; i++) {
        const struct merged *other = &merge->group[i];
        last->twin_number += other->identity == last->identity && other->run == last->run;
    }
    for (size_t i = 0; i < earlier; i++) {
        const struct merged *other = &merge->group[i];
        if (other->identity == last->identity && other->twin_number == last->twin_number) {
            last->original = other->original;
            last->place = other->place;
            return;
        }
    }
    last->original = index;
    last->place = ++merge->events;
}

static bool group_goes_on(const struct merge *merge)
{
    if (merge->heap_count == 0 || merge->group_count == 0) {
        return merge->heap_count > 0;
    }
    const struct entry *last = &merge->group[merge->group_count - 1].entry;
    return at_one_position(last, &merge->heap[0].entry) &&
           (merge->gathering->has_repeats || merge->group_count < PLAIN_GROUP_SIZE ||
            last->half == HALF_DELETE);
}

bool merge_next(struct merge *merge, struct error *err)
{
    merge->group_count = 0;
    while (group_goes_on(merge)) {
        if (merge->group_count == DEBEZIUM_MAX_AT_POSITION) {
            error_record(err, ERROR_INPUT, "more than the limit of %d records share one position",
                         DEBEZIUM_MAX_AT_POSITION);
            return error_hint(err, DEBEZIUM_NEW_SNAPSHOT_HINT);
        }
        merge->group = mem_grow(merge->group, &merge->group_capacity, merge->group_count + 1,
                                sizeof *merge->group);
        merge->group[merge->group_count++] = merge->heap[0];
        place_last(merge);
        if (merge->heap[0].left == 0) {
            merge->heap[0] = merge->heap[--merge->heap_count];
        } else if (!load(merge, &merge->heap[0], err)) {
            return false;
        }
        sift_down(merge, 0);
    }
    return true;
}

const struct merged *merge_other_half(const struct merge *merge, size_t index)
{
    const struct merged *half = &merge->group[index];
    bool looks_back = half->entry.half == HALF_CREATE;
    for (size_t i = index; looks_back ? i-- > 0 : ++i < merge->group_count;) {
        const struct merged *other = &merge->group[i];
        if (other->original == i && other->entry.half != HALF_NONE) {
            bool pairs = other->entry.half != half->entry.half &&
                         other->entry.event.collection == half->entry.event.collection;
            return pairs ? other : NULL;
        }
    }
    return NULL;
}
