#include "queue/kafka/walk.h"

struct kafka_walk *kafka_walk_spare(struct kafka_queue *store)
{
    struct kafka_walk *spare = store->walks;
    for (size_t i = 1; i < KAFKA_WALK_COUNT; i++) {
        spare = store->walks[i].last_used < spare->last_used ? &store->walks[i] : spare;
    }
    return spare;
}

static void settle(struct kafka_walk *walk, const struct kafka_state *state, int64_t offset)
{
    walk->place = (struct kafka_place){.known = true, .offset = offset, .state = *state};
    walk->first_whole = kafka_anchor_of(state, offset).sequence;
    walk->pieces.size = 0;
}

void kafka_walk_from_head(const struct kafka_queue *store, struct kafka_walk *walk)
{
    settle(walk, &store->head.state, store->head.offset);
}

static bool decode(const struct kafka_queue *store, const rd_kafka_message_t *message,
                   struct kafka_record *record, struct error *err)
{
    return kafka_record_read(message->payload, message->len, record, err) ||
           error_wrap(err, "offset %" PRId64 " of %s", message->offset, store->address.display);
}

bool kafka_walk_seek(struct kafka_queue *store, struct kafka_walk *walk, int64_t from,
                     int64_t limit, struct error *err)
{
    walk->place.known = false;
    for (int64_t offset = from; offset < limit; offset++) {
        if (kafka_window_at(&walk->window, offset) == NULL &&
            !kafka_fetch(&store->reader, offset, &walk->window, err)) {
            return false;
        }
        const rd_kafka_message_t *message = kafka_window_at(&walk->window, offset);
        struct kafka_record record;
        if (!kafka_record_is_ours(message->payload, message->len)) {
            continue;
        }
        store->foreign = false;
        if (!decode(store, message, &record, err)) {
            return false;
        }
        if (kafka_record_is_anchor(&record, offset)) {
            if (store->head.known && record.id != store->head.state.id) {
                return kafka_report_truncated(store, err);
            }
            settle(walk, &record.state, offset);
            kafka_anchors_add(&store->anchors, kafka_anchor_of(&record.state, offset));
            break;
        }
    }
    return true;
}

static void gather(struct kafka_walk *walk, const struct kafka_record *record,
                   struct kafka_step *step)
{
    bool completes = walk->place.state.partial_size == 0;
    if (record->piece_start == 0) {
        walk->pieces.size = 0;
        walk->first_whole = record->mark.sequence;
    }
    if (completes && record->piece_start == 0) {
        step->frame = record->piece;
        step->frame_size = record->piece_size;
    } else {
        buf_add(&walk->pieces, record->piece, record->piece_size);
        step->frame = completes ? walk->pieces.data : NULL;
        step->frame_size = walk->pieces.size;
    }
    if (completes) {
        walk->first_whole = record->mark.sequence + 1;
    }
}

static bool pass(struct kafka_queue *store, struct kafka_walk *walk,
                 const rd_kafka_message_t *message, struct kafka_step *step, struct error *err)
{
    struct kafka_state *state = &walk->place.state;
    struct kafka_record record;
    if (!decode(store, message, &record, err)) {
        return false;
    }
    if (kafka_record_is_anchor(&record, message->offset)) {
        /* Its writer read other records below this offset than we did. */
        if (!kafka_state_leads_to(state, &record.state) ||
            !kafka_state_leads_to(&record.state, state)) {
            return kafka_report_truncated(store, err);
        }
        kafka_anchors_add(&store->anchors, kafka_anchor_of(state, message->offset));
    }
    if (kafka_state_apply(state, &record, message->offset) && record.request == KAFKA_PIECE) {
        gather(walk, &record, step);
    }
    return true;
}

bool kafka_walk_step(struct kafka_queue *store, struct kafka_walk *walk, bool follow,
                     struct kafka_step *step, struct error *err)
{
    *step = (struct kafka_step){0};
    int64_t offset = walk->place.offset;
    if (kafka_window_at(&walk->window, offset) == NULL &&
        !(follow ? kafka_tail_take(store->tail, offset, &walk->window, err)
                 : kafka_fetch(&store->reader, offset, &walk->window, err))) {
        return false;
    }
    const rd_kafka_message_t *message = kafka_window_at(&walk->window, offset);
    if (message == NULL) {
        return true;
    }
    if (kafka_record_is_ours(message->payload, message->len) &&
        !pass(store, walk, message, step, err)) {
        return false;
    }
    step->moved = true;
    walk->place.offset++;
    if (!store->head.known || walk->place.offset > store->head.offset) {
        store->head = walk->place;
    }
    return true;
}
