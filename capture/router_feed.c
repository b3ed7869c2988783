/* Gives each change of a transaction to its queue, and the commit to all of them. */
#include "capture/router_state.h"

#include "base/clock.h"

/* The longest that a busy source keeps a commit from the queues, unless they are many. */
#define SEND_AFTER_US (20 * US_PER_MS)
#define CHANGES_PER_CLOCK_READ 256

static bool send_is_due(const struct router *router)
{
    return router->send_at_us != 0 && clock_monotonic_us() >= router->send_at_us;
}

static bool rewind_source(struct router *router, bool expects_barrier, struct error *err)
{
    router->expects_barrier = expects_barrier;
    router->wants_rewind = true;
    return error_set(err, ERROR_UNAVAILABLE,
                     "a transaction with a schema change has to be read again from its start");
}

bool router_take_rewind(struct router *router)
{
    bool wanted = router->wants_rewind;
    router->wants_rewind = false;
    return wanted;
}

static bool barrier_change(struct router *router, const struct change *change, struct error *err)
{
    struct router_barrier *barrier = &router->barrier;
    if (!barrier->is_open) {
        struct queue_encoder *carrier = router_encoder_named(router, router->routes.queue_names[0]);
        if ((carrier && router->has_rows_elsewhere) ||
            !router_barrier_open(barrier, router->encoders, router->encoder_count, carrier)) {
            return rewind_source(router, true, err);
        }
    }
    if (change->table != barrier->last_table &&
        !routes_ignore(&router->routes, change->table->name) &&
        !routes_check_columns(&router->routes, change->table, err)) {
        return false;
    }
    router->open_changes++;
    router_barrier_change(barrier, &router->routes, change);
    return !(barrier->carrier && barrier->carrier->sealed) || router_send(router, err);
}

const struct table_origins *router_table_origins(const struct router *router)
{
    return &router->barrier.origins;
}

bool router_change(struct router *router, const struct change *change, struct error *err)
{
    if (change->schema != NULL || router->barrier.is_open || router->expects_barrier) {
        return barrier_change(router, change, err);
    }
    size_t id = change->table->id;
    bool known = id < router->destination_count && router->destinations[id].known;
    if (!known && !router_learn_destination(router, change->table, err)) {
        return false;
    }
    router->open_changes++;
    router->has_rows_elsewhere |= router->destinations[id].is_elsewhere;
    struct queue_encoder *output = router->destinations[id].output;
    if (output) {
        output->touched = true;
        encoder_change(output->encoder, change);
    }
    bool due = (output && output->sealed) ||
               (router->open_changes % CHANGES_PER_CLOCK_READ == 0 && send_is_due(router));
    return !due || router_send(router, err);
}

static void end_transaction(struct router *router)
{
    router->open_changes = 0;
    router->has_rows_elsewhere = false;
    if (router->barrier.is_open) {
        router_barrier_close(&router->barrier);
    }
}

/* If the source has started elsewhere than it was rewound to, this may be no barrier after all. */
static bool finish_barrier(struct router *router, struct error *err)
{
    if (router->barrier.schema_table == NULL) {
        return rewind_source(router, false, err);
    }
    router->expects_barrier = false;
    router_barrier_finish(&router->barrier, router->encoders, router->encoder_count);
    return true;
}

bool router_commit(struct router *router, lsn_t lsn, int64_t time_us, struct error *err)
{
    if (!router_check_order(router, lsn, err) ||
        (router->barrier.is_open && !finish_barrier(router, err))) {
        return false;
    }
    if (time_us == 0) {
        time_us = clock_wall_us();
    }
    bool touched = false;
    bool enqueued = false;
    bool sealed = false;
    for (size_t i = 0; i < router->encoder_count; i++) {
        struct queue_encoder *output = router->encoders[i];
        if (lsn > encoder_lsn(output->encoder)) {
            encoder_commit(output->encoder, lsn, time_us);
            enqueued |= output->touched;
        } else {
            encoder_abort(output->encoder);
        }
        touched |= output->touched;
        sealed |= output->sealed;
        output->touched = false;
    }
    router->counts.enqueued += enqueued;
    router->counts.skipped += touched && !enqueued;
    router->input_lsn = lsn_max(router->input_lsn, lsn);
    end_transaction(router);
    if (sealed || send_is_due(router)) {
        return router_send(router, err);
    }
    if (router->send_at_us == 0) {
        router->send_at_us = clock_monotonic_us() + SEND_AFTER_US;
        int64_t due_us = router_send_due_us(router);
        router->send_at_us = due_us > router->send_at_us ? due_us : router->send_at_us;
    }
    return true;
}

bool router_in_transaction(const struct router *router)
{
    return router->open_changes > 0;
}

void router_abort(struct router *router)
{
    for (size_t i = 0; i < router->encoder_count; i++) {
        encoder_abort(router->encoders[i]->encoder);
        router->encoders[i]->touched = false;
    }
    end_transaction(router);
}

struct router_counts router_counts(const struct router *router)
{
    return router->counts;
}
