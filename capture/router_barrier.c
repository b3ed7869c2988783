#include "capture/router_barrier.h"

bool router_barrier_open(struct router_barrier *barrier, struct queue_encoder *const *encoders,
                         size_t count, struct queue_encoder *carrier)
{
    *barrier = (struct router_barrier){.is_open = true, .carrier = carrier};
    for (size_t i = 0; i < count; i++) {
        if (carrier == NULL) {
            encoder_abort(encoders[i]->encoder);
        } else if (encoders[i] != carrier &&
                   !encoder_hand_over(encoders[i]->encoder, carrier->encoder)) {
            return false;
        }
    }
    return true;
}

void router_barrier_change(struct router_barrier *barrier, const struct routes *routes,
                           const struct change *change)
{
    if (change->schema != NULL) {
        barrier->schema_table = change->table;
        table_origins_follow(&barrier->origins, change->schema, routes);
    }
    if (change->table != barrier->last_table) {
        barrier->last_table = change->table;
        barrier->keeps_last =
            change->schema != NULL ||
            table_origins_keep_rows(&barrier->origins, routes, change->table->name);
    }
    if (barrier->carrier != NULL && barrier->keeps_last) {
        encoder_change(barrier->carrier->encoder, change);
    }
}

void router_barrier_finish(const struct router_barrier *barrier,
                           struct queue_encoder *const *encoders, size_t count)
{
    static const struct schema_change nothing;
    const struct change marker = {CHANGE_SCHEMA, barrier->schema_table, .schema = &nothing};
    for (size_t i = 0; i < count; i++) {
        bool carries = encoders[i] == barrier->carrier;
        encoders[i]->touched = true;
        encoder_barrier(encoders[i]->encoder, carries ? BARRIER_WHOLE : BARRIER_MARKER);
        if (!carries) {
            encoder_change(encoders[i]->encoder, &marker);
        }
    }
}

void router_barrier_close(struct router_barrier *barrier)
{
    table_origins_free(&barrier->origins);
    *barrier = (struct router_barrier){0};
}
