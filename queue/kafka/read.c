/* Finds the end of the queue, and any frame in it, from the nearest anchor. */
#include "queue/kafka/walk.h"

#include "base/clock.h"

#include <stdlib.h>

/* The tail is as silent when the brokers are down, or the topic deleted, as when nothing is sent.
 */
#define SILENCE_US (3 * US_PER_SECOND)

/* So few records or frames are passed sooner than searched. */
#define NEAR 16

/* A topic that ends in so many records of another program is that program's. */
#define FOREIGN_RECORDS 1024

/* An applier may delete the records under a reader, which then looks again. */
#define TRIES 4

void kafka_forget_below(struct kafka_queue *store, int64_t offset)
{
    if (offset <= store->low_offset) {
        return;
    }
    store->low_offset = offset;
    kafka_anchors_forget_below(&store->anchors, offset);
    for (size_t i = 0; i < KAFKA_WALK_COUNT; i++) {
        store->walks[i].place.known &= store->walks[i].place.offset >= offset;
    }
}

/* Looks back from `high` in ever longer stretches, but not behind a head that can be read on from.
 */
static bool seek_near_end(struct kafka_queue *store, struct kafka_walk *walk, int64_t high,
                          struct error *err)
{
    const struct kafka_place *head = &store->head;
    bool has_head = head->known && head->offset >= store->low_offset;
    int64_t floor = has_head ? head->offset : store->low_offset;
    int64_t limit = has_head && high - floor <= NEAR ? floor : high;
    walk->place.known = false;
    store->foreign = !head->known && floor < high;
    for (int64_t stretch = 2; limit > floor && !walk->place.known; stretch *= 4) {
        if (store->foreign && high - limit >= FOREIGN_RECORDS) {
            break;
        }
        int64_t from = limit - stretch > floor ? limit - stretch : floor;
        if (!kafka_walk_seek(store, walk, from, limit, err)) {
            return false;
        }
        limit = from;
    }
    if (walk->place.known) {
        return !head->known || kafka_state_leads_to(&head->state, &walk->place.state) ||
               kafka_report_truncated(store, err);
    }
    if (has_head) {
        kafka_walk_from_head(store, walk);
    }
    return has_head || !head->known || kafka_report_expired(store, err);
}

static bool walk_to(struct kafka_queue *store, int64_t high, struct error *err)
{
    struct kafka_walk *walk = kafka_walk_spare(store);
    bool ok = seek_near_end(store, walk, high, err);
    while (ok && walk->place.known && walk->place.offset < high) {
        struct kafka_step step;
        ok = kafka_walk_step(store, walk, false, &step, err);
    }
    return ok;
}

bool kafka_find_head(struct kafka_queue *store, struct error *err)
{
    for (int tries = 0; tries < TRIES; tries++) {
        int64_t low = 0;
        int64_t high = 0;
        if (!kafka_client_bounds(&store->reader, &low, &high, err)) {
            return false;
        }
        if (tries > 0 && low <= store->low_offset) {
            break;
        }
        store->heard_us = clock_monotonic_us();
        kafka_forget_below(store, low);
        if (store->head.known && high <= store->head.offset) {
            return high == store->head.offset || kafka_report_truncated(store, err);
        }
        if (walk_to(store, high, err)) {
            return true;
        }
        if (err->kind != ERROR_INCONSISTENT) {
            break;
        }
    }
    return false;
}

bool kafka_refresh(struct kafka_queue *store, struct error *err)
{
    return kafka_find_head(store, err) && (store->head.known || kafka_report_expired(store, err));
}

/* Bisects between the anchors known on either side of the frame, and settles on one before it. */
static bool seek_frame(struct kafka_queue *store, struct kafka_walk *walk, int64_t sequence,
                       struct error *err)
{
    const struct kafka_anchors *anchors = &store->anchors;
    size_t before = kafka_anchors_before(anchors, sequence);
    int64_t high = before < anchors->count ? anchors->items[before].offset : store->head.offset;
    struct kafka_anchor best;
    if (before > 0) {
        best = anchors->items[before - 1];
    } else if (!kafka_walk_seek(store, walk, store->low_offset, high, err)) {
        return false;
    } else if (walk->place.known && walk->first_whole <= sequence) {
        best = kafka_anchor_of(&walk->place.state, walk->place.offset);
    } else {
        return kafka_report_expired(store, err);
    }
    while (sequence - best.sequence > NEAR && high - best.offset > NEAR) {
        int64_t middle = best.offset + (high - best.offset) / 2;
        if (!kafka_walk_seek(store, walk, middle, high, err)) {
            return false;
        }
        if (walk->place.known && walk->first_whole <= sequence) {
            best = kafka_anchor_of(&walk->place.state, walk->place.offset);
        } else {
            high = middle;
        }
    }
    return kafka_walk_seek(store, walk, best.offset, best.offset + 1, err) &&
           (walk->place.known || kafka_report_truncated(store, err));
}

/* NULL after a failure. */
static struct kafka_walk *walk_before(struct kafka_queue *store, int64_t sequence,
                                      struct error *err)
{
    struct kafka_walk *best = NULL;
    for (size_t i = 0; i < KAFKA_WALK_COUNT; i++) {
        struct kafka_walk *walk = &store->walks[i];
        if (walk->place.known && walk->first_whole <= sequence &&
            sequence - walk->first_whole <= NEAR &&
            (best == NULL || walk->place.offset > best->place.offset)) {
            best = walk;
        }
    }
    if (best == NULL) {
        best = kafka_walk_spare(store);
        if (kafka_anchor_of(&store->head.state, store->head.offset).sequence <= sequence) {
            kafka_walk_from_head(store, best);
        } else if (!seek_frame(store, best, sequence, err)) {
            return NULL;
        }
    }
    best->last_used = ++store->uses;
    return best;
}

static bool try_read(struct kafka_queue *store, int64_t sequence, struct frame **frame,
                     struct kafka_mark *end, struct error *err)
{
    const struct kafka_place *head = &store->head;
    if (sequence <= head->state.dropped.sequence) {
        return error_set(err, ERROR_INCONSISTENT, "it has been dropped from %s",
                         store->address.display);
    }
    if (sequence <= head->state.end.sequence || store->tail != NULL) {
        struct kafka_walk *walk = walk_before(store, sequence, err);
        if (walk == NULL) {
            return false;
        }
        for (struct kafka_step step = {.moved = true}; step.moved;) {
            bool at_head = walk->place.offset >= head->offset;
            if (at_head && store->tail == NULL) {
                return kafka_report_truncated(store, err);
            }
            if (!kafka_walk_step(store, walk, at_head, &step, err)) {
                return false;
            }
            if (step.frame != NULL && walk->place.state.end.sequence == sequence) {
                store->heard_us = at_head ? clock_monotonic_us() : store->heard_us;
                *end = walk->place.state.end;
                return queue_parse_frame(step.frame, step.frame_size, sequence, frame, err);
            }
        }
    }
    return !head->state.truncated || kafka_report_truncated(store, err);
}

bool kafka_read(struct kafka_queue *store, int64_t sequence, struct frame **frame,
                struct kafka_mark *end, struct error *err)
{
    *frame = NULL;
    bool trusts_tail = store->tail != NULL && clock_monotonic_us() - store->heard_us < SILENCE_US;
    if (sequence > store->head.state.end.sequence && !trusts_tail && !kafka_refresh(store, err)) {
        return false;
    }
    for (int tries = 1; !try_read(store, sequence, frame, end, err); tries++) {
        int64_t low = store->low_offset;
        if (err->kind != ERROR_INCONSISTENT || tries == TRIES ||
            sequence <= store->head.state.dropped.sequence || !kafka_refresh(store, err) ||
            store->low_offset == low) {
            return false;
        }
    }
    return true;
}
