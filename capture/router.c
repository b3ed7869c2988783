#include "capture/router.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "capture/router_barrier.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The longest that a busy source keeps a commit from the queues. */
#define SEND_AFTER_US (20 * US_PER_MS)
#define CHANGES_PER_CLOCK_READ 256

struct destination {
    bool known;
    bool is_elsewhere;            /* Another producer feeds its queue. */
    struct queue_encoder *output; /* NULL for a table that is left out. */
};

struct router {
    struct router_options options;
    pthread_mutex_t
        encoders_mutex; /* For changing the list, and for reading it from other threads. */
    struct queue_encoder **encoders;
    size_t encoder_count;
    size_t encoder_capacity;

    struct routes routes;
    struct arena routes_memory;
    struct destination *destinations; /* By table id. */
    size_t destination_count;

    size_t open_changes; /* In the open transaction, also those left out. */
    lsn_t input_lsn;     /* The highest that the source has committed. */
    int64_t send_at_us;  /* 0 if every commit has been sent. */
    struct router_counts counts;

    struct router_barrier barrier;
    bool has_rows_elsewhere; /* The open transaction has had some for another producer. */
    bool expects_barrier;    /* The next transaction is one, and comes for the second time. */
    bool wants_rewind;
};

struct router *router_new(const struct router_options *options)
{
    struct router *router = mem_zeroed(1, sizeof *router);
    router->options = *options;
    pthread_mutex_init(&router->encoders_mutex, NULL);
    if (options->frame_limit == 0) {
        router->options.frame_limit = FRAME_MAX_SIZE;
    }
    return router;
}

void router_free(struct router *router)
{
    if (!router) {
        return;
    }
    for (size_t i = 0; i < router->encoder_count; i++) {
        queue_encoder_free(router->encoders[i]);
    }
    free(router->encoders);
    pthread_mutex_destroy(&router->encoders_mutex);
    free(router->destinations);
    router_barrier_close(&router->barrier);
    arena_free(&router->routes_memory);
    free(router);
}

/* `encoder_count` if the queue is not fed. */
static size_t encoder_index(const struct router *router, const char *name)
{
    size_t i = 0;
    while (i < router->encoder_count && strcmp(router->encoders[i]->name, name) != 0) {
        i++;
    }
    return i;
}

static struct queue_encoder *encoder_named(const struct router *router, const char *name)
{
    size_t i = encoder_index(router, name);
    return i < router->encoder_count ? router->encoders[i] : NULL;
}

static void forget_destinations(struct router *router)
{
    free(router->destinations);
    router->destinations = NULL;
    router->destination_count = 0;
}

bool router_add_queue(struct router *router, const char *name, struct queue *queue,
                      struct error *err)
{
    struct queue_encoder *output =
        queue_encoder_open(name, queue, router->options.frame_limit, err);
    if (!output) {
        return false;
    }
    pthread_mutex_lock(&router->encoders_mutex);
    router->encoders = mem_grow(router->encoders, &router->encoder_capacity,
                                router->encoder_count + 1, sizeof(struct queue_encoder *));
    router->encoders[router->encoder_count++] = output;
    pthread_mutex_unlock(&router->encoders_mutex);
    forget_destinations(router);
    return true;
}

void router_remove_queue(struct router *router, const char *name)
{
    size_t i = encoder_index(router, name);
    if (i < router->encoder_count) {
        struct queue_encoder *output = router->encoders[i];
        pthread_mutex_lock(&router->encoders_mutex);
        router->encoders[i] = router->encoders[--router->encoder_count];
        pthread_mutex_unlock(&router->encoders_mutex);
        queue_encoder_free(output);
        forget_destinations(router);
    }
}

void router_set_limit(struct router *router, const char *name, int64_t bytes)
{
    struct queue_encoder *output = encoder_named(router, name);
    if (output && output->limit_bytes != bytes) {
        output->limit_bytes = bytes;
        output->said_full = false;
    }
}

void router_set_routes(struct router *router, const struct routes *routes)
{
    struct arena *memory = &router->routes_memory;
    arena_reset(memory);
    struct route *items = arena_alloc(memory, routes->count, sizeof *items);
    size_t name_count = 1; /* The first carries barriers. */
    for (size_t i = 0; i < routes->count; i++) {
        size_t queue = routes->items[i].queue;
        items[i] = (struct route){arena_strdup(memory, routes->items[i].pattern), queue};
        if (queue != ROUTE_IGNORED && queue >= name_count) {
            name_count = queue + 1;
        }
    }
    const char **names = arena_alloc(memory, name_count, sizeof *names);
    for (size_t i = 0; i < name_count; i++) {
        names[i] = arena_strdup(memory, routes->queue_names[i]);
    }
    router->routes = (struct routes){items, routes->count, names, routes->fold_case};
    forget_destinations(router);
}

static bool learn_destination(struct router *router, const struct table *table, struct error *err)
{
    size_t queue = ROUTE_IGNORED;
    if (!routes_find(&router->routes, table->name, &queue, err)) {
        if (!router->options.leave_unclaimed) {
            return false;
        }
        log_warning("%s, so its changes are left out", err->message);
    }
    if (queue != ROUTE_IGNORED && !routes_check_columns(&router->routes, table, err)) {
        return false;
    }
    size_t had = router->destination_count;
    router->destinations = mem_grow(router->destinations, &router->destination_count, table->id + 1,
                                    sizeof *router->destinations);
    for (size_t i = had; i < router->destination_count; i++) {
        router->destinations[i] = (struct destination){0};
    }
    struct destination *destination = &router->destinations[table->id];
    destination->known = true;
    if (queue != ROUTE_IGNORED) {
        destination->output = encoder_named(router, router->routes.queue_names[queue]);
        destination->is_elsewhere = destination->output == NULL;
    }
    return true;
}

/* Takes the step on every queue, also after one has failed, and reports the first failure. */
static bool each_encoder(struct router *router,
                         bool (*step)(struct queue_encoder *, struct error *), struct error *err)
{
    bool ok = true;
    struct error later;
    for (size_t i = 0; i < router->encoder_count; i++) {
        ok = step(router->encoders[i], ok ? err : &later) && ok;
    }
    return ok;
}

bool router_send(struct router *router, struct error *err)
{
    router->send_at_us = 0;
    return each_encoder(router, queue_encoder_cut, err);
}

bool router_flush(struct router *router, struct error *err)
{
    /* An appender keeps its failure, so draining reports whatever sending has met. */
    (void)router_send(router, err);
    return each_encoder(router, queue_encoder_drain, err);
}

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
        struct queue_encoder *carrier = encoder_named(router, router->routes.queue_names[0]);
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
    if (!known && !learn_destination(router, change->table, err)) {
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

static lsn_t lowest_lsn(const struct router *router)
{
    lsn_t lowest = LSN_MAX;
    for (size_t i = 0; i < router->encoder_count; i++) {
        lowest = lsn_min(lowest, encoder_lsn(router->encoders[i]->encoder));
    }
    return lowest;
}

/* A queue that is behind would take the input's first LSN to mean that it has missed nothing. */
static bool check_gap(const struct router *router, lsn_t lsn, struct error *err)
{
    const struct queue_encoder *behind = NULL;
    lsn_t lowest = lowest_lsn(router);
    lsn_t highest = LSN_NONE;
    for (size_t i = 0; i < router->encoder_count; i++) {
        lsn_t held = encoder_lsn(router->encoders[i]->encoder);
        highest = lsn_max(highest, held);
        behind = held == lowest ? router->encoders[i] : behind;
    }
    if (!behind || lowest == highest || lsn <= highest) {
        return true;
    }
    error_record(
        err, ERROR_INPUT,
        "the queues end at different LSNs: queue %s ends at LSN %s and another at %s, so an input "
        "that starts at %s would hide a gap",
        behind->name, lsn_text(lowest).text, lsn_text(highest).text, lsn_text(lsn).text);
    return error_hint(err,
                      "first put the transactions after LSN %s again; a queue skips the "
                      "transactions that it already has",
                      lsn_text(lowest).text);
}

static bool check_order(const struct router *router, lsn_t lsn, struct error *err)
{
    lsn_t last = router->input_lsn;
    if (last == LSN_NONE) {
        return !router->options.refuse_gap || check_gap(router, lsn, err);
    }
    if (lsn > last || router->options.replayed || (lsn == last && router->open_changes == 0)) {
        return true;
    }
    if (lsn == last) {
        error_record(err, ERROR_INPUT, "a transaction repeats LSN %s", lsn_text(lsn).text);
    } else {
        error_record(err, ERROR_INPUT, "LSN %s goes back from %s", lsn_text(lsn).text,
                     lsn_text(last).text);
    }
    return error_hint(err, "LSNs must rise; if the source sent part of its stream twice, use "
                           "--replayed to skip the repeats");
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
    if (!check_order(router, lsn, err) ||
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

bool router_has_room(struct router *router, bool *room, struct error *err)
{
    *room = true;
    for (size_t i = 0; i < router->encoder_count && *room; i++) {
        struct queue_encoder *output = router->encoders[i];
        /* A queue that is ahead cannot drain until the others catch up, and takes nothing until
         * then: waiting for it would be a deadlock. */
        if (output->bytes < output->limit_bytes ||
            encoder_lsn(output->encoder) > lowest_lsn(router)) {
            continue;
        }
        if (!router_flush(router, err) || !queue_encoder_measure(output, err)) {
            return false;
        }
        *room = output->bytes < output->limit_bytes;
    }
    return true;
}

lsn_t router_durable_lsn(struct router *router)
{
    pthread_mutex_lock(&router->encoders_mutex);
    lsn_t lsn = router->encoder_count > 0 ? LSN_MAX : LSN_NONE;
    for (size_t i = 0; i < router->encoder_count; i++) {
        lsn = lsn_min(lsn, queue_appender_durable_lsn(router->encoders[i]->appender));
    }
    pthread_mutex_unlock(&router->encoders_mutex);
    return lsn;
}

static int compare_lsns(const void *a, const void *b)
{
    lsn_t left = *(const lsn_t *)a;
    lsn_t right = *(const lsn_t *)b;
    return (left > right) - (left < right);
}

lsn_t *router_queue_lsns(const struct router *router, size_t *count)
{
    *count = router->encoder_count;
    lsn_t *lsns = mem_zeroed(*count + 1, sizeof *lsns);
    for (size_t i = 0; i < *count; i++) {
        lsns[i] = queue_appender_durable_lsn(router->encoders[i]->appender);
    }
    qsort(lsns, *count, sizeof *lsns, compare_lsns);
    return lsns;
}

int64_t router_newest_time_us(const struct router *router)
{
    const struct encoder *newest = NULL;
    for (size_t i = 0; i < router->encoder_count; i++) {
        const struct encoder *encoder = router->encoders[i]->encoder;
        newest = !newest || encoder_lsn(encoder) > encoder_lsn(newest) ? encoder : newest;
    }
    return newest ? encoder_time_us(newest) : 0;
}

struct router_counts router_counts(const struct router *router)
{
    return router->counts;
}
