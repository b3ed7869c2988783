#include "capture/producer.h"

#include "base/clock.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/stop.h"
#include "capture/column_filter.h"
#include "coordinator/rules/ignored_columns.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* Appliers send the same wakeup with every publish, so it is heeded no more often than this. It is
 * also how often a full queue is measured. */
#define LOOK_GAP_MS 25
#define SLOW_POLL_MS 500
#define HEARD_GAP_MS 500

struct claim {
    char *queue;
    struct site_client_lock *lock;
    bool fed; /* The router has the queue. */
};

struct producer {
    struct site_client site;
    struct group_state *group_state;
    char *only_queue; /* NULL if it feeds the whole group. */
    struct router *router;
    struct column_filter columns;
    lsn_t fed_lsn; /* The input has come at least this far. */
    struct claim *claims;
    size_t claim_count;
    size_t claim_capacity;

    int wake_fd;
    int64_t heed_at_us; /* The wakeup is ignored until then. */
    int64_t looked_us;
    int64_t report_at_us; /* No sign of life is reported until then. */
    int64_t adopted;      /* The generation that the router follows. */
    int64_t acknowledged; /* The last one that the control store was told of. */
    int wait_limit_ms;    /* 0 for none. */
    bool control_failing;
    bool stopped;
};

static bool wants_queue(const struct producer *producer, const char *queue)
{
    return !producer->only_queue || strcmp(producer->only_queue, queue) == 0;
}

static struct claim *find_claim(const struct producer *producer, const char *queue)
{
    for (size_t i = 0; i < producer->claim_count; i++) {
        if (strcmp(producer->claims[i].queue, queue) == 0) {
            return &producer->claims[i];
        }
    }
    return NULL;
}

static void drop_claim(struct producer *producer, size_t index)
{
    struct claim *claim = &producer->claims[index];
    router_remove_queue(producer->router, claim->queue);
    site_client_unlock(producer->site, claim->lock);
    free(claim->queue);
    *claim = producer->claims[--producer->claim_count];
}

/* Makes the locks match the group's queues. */
static bool claim_queues(struct producer *producer, struct error *err)
{
    const struct group_state *group = producer->group_state;
    for (size_t i = producer->claim_count; i-- > 0;) {
        if (!group_state_queue(group, producer->claims[i].queue)) {
            drop_claim(producer, i);
        }
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        const char *queue = group->queues[i].name;
        if (!wants_queue(producer, queue) || find_claim(producer, queue)) {
            continue;
        }
        struct site_client_lock *lock = site_client_lock(producer->site, ROLE_PRODUCER, queue, err);
        if (!lock) {
            return false;
        }
        producer->claims = mem_grow(producer->claims, &producer->claim_capacity,
                                    producer->claim_count + 1, sizeof *producer->claims);
        producer->claims[producer->claim_count++] = (struct claim){mem_strdup(queue), lock, false};
    }
    return true;
}

static bool check_feedable(const struct producer *producer, struct error *err)
{
    const struct group_state *group = producer->group_state;
    if (group->phase != GROUP_OPEN) {
        error_record(err, ERROR_FAILED, "group %s is closed by a failover and takes no more input",
                     group->name);
        return error_hint(err, "to replicate again after the failover: lockstep modify %s reopen",
                          group->name);
    }
    /* The queues will end at another LSN, so a producer must let go of them. */
    if (group->mending) {
        error_record(err, ERROR_UNAVAILABLE, "group %s takes no input while a gap is being mended",
                     group->name);
        return error_hint(err, "if that was interrupted, run: lockstep verify %s --repair",
                          group->name);
    }
    if (producer->only_queue && !group_state_queue(group, producer->only_queue)) {
        return error_set(err, ERROR_FAILED, "queue %s has been removed from group %s",
                         producer->only_queue, group->name);
    }
    if (group->queue_count == 0) {
        error_record(err, ERROR_INPUT, "group %s has no queues", group->name);
        return error_hint(err, "add one: lockstep queue add QUEUE --group %s --tables A,B",
                          group->name);
    }
    return true;
}

/* Brings the router in line with the group state. */
static bool adopt_group_state(struct producer *producer, struct error *err)
{
    const struct group_state *group = producer->group_state;
    struct router *router = producer->router;
    if (!check_feedable(producer, err) || !router_flush(router, err) ||
        !claim_queues(producer, err)) {
        return false;
    }
    for (size_t i = 0; i < producer->claim_count; i++) {
        struct claim *claim = &producer->claims[i];
        const struct queue_state *queue = group_state_queue(group, claim->queue);
        if (!claim->fed) {
            struct queue *store = site_client_open_queue(producer->site, group, queue, err);
            if (!store || !router_add_queue(router, queue->name, store, err)) {
                return false;
            }
            claim->fed = true;
        }
        router_set_limit(router, queue->name, queue->settings.queue_limit_mb * (int64_t)MEBIBYTE);
    }
    router_set_routes(router, &group->routes);
    producer->fed_lsn = lsn_max(producer->fed_lsn, router_durable_lsn(router));
    producer->adopted = group->generation;
    return true;
}

static bool acknowledge(struct producer *producer, struct error *err)
{
    for (size_t i = 0; i < producer->claim_count; i++) {
        if (!site_client_acknowledge(producer->site, producer->group_state,
                                     producer->claims[i].queue, err)) {
            return false;
        }
    }
    producer->acknowledged = producer->adopted;
    return true;
}

/* Between transactions: takes up what has changed. Trouble with the control store is no failure. */
static bool look(struct producer *producer, struct error *err)
{
    struct error trouble = {0};
    bool ok = site_client_follow(producer->site, &producer->group_state, &trouble);
    if (!ok && trouble.kind == ERROR_FENCED) {
        *err = trouble;
        return false;
    }
    if (producer->group_state->generation != producer->adopted &&
        !adopt_group_state(producer, err)) {
        return false;
    }
    ok = ok && (producer->acknowledged == producer->adopted || acknowledge(producer, &trouble));
    if (!ok && !producer->control_failing) {
        log_warning("%s; continuing with the settings that were last read", trouble.message);
    } else if (ok && producer->control_failing) {
        log_info("the control store is reachable again");
    }
    /* A server that crashes forgets acknowledgements. */
    producer->acknowledged = ok ? producer->acknowledged : -1;
    producer->control_failing = !ok;
    producer->looked_us = clock_monotonic_us();
    return true;
}

static bool is_readable(int fd)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    return poll(&watch, 1, 0) > 0;
}

static bool look_if_due(struct producer *producer, struct error *err)
{
    int64_t now_us = clock_monotonic_us();
    if (now_us < producer->heed_at_us) {
        return true;
    }
    producer->heed_at_us = now_us + LOOK_GAP_MS * US_PER_MS;
    bool due = now_us - producer->looked_us >= SLOW_POLL_MS * US_PER_MS || producer->wake_fd < 0 ||
               is_readable(producer->wake_fd);
    return !due || look(producer, err);
}

static bool keep_going(struct producer *producer, struct error *err)
{
    producer->stopped = stop_requested();
    return !producer->stopped || error_set(err, ERROR_FAILED, "stopped by a signal");
}

/* A hold may name an LSN, for queues that are behind it to catch up to first. */
static bool is_held(const struct producer *producer)
{
    const struct group_state *group = producer->group_state;
    return group->hold == HOLD_PRODUCERS && router_lowest_lsn(producer->router) >= group->hold_lsn;
}

/* Waits until the next transaction, or with `needs_room` false the next heartbeat, may be fed. */
static bool await_turn(struct producer *producer, bool needs_room, struct error *err)
{
    for (int waited_ms = 0;;) {
        if (!keep_going(producer, err) || !look_if_due(producer, err)) {
            return false;
        }
        bool ready = !is_held(producer);
        if (!ready && !router_send(producer->router, err)) {
            return false;
        }
        if (ready && needs_room && !router_has_room(producer->router, &ready, err)) {
            return false;
        }
        if (ready) {
            return true;
        }
        if (producer->wait_limit_ms > 0 && (waited_ms += LOOK_GAP_MS) > producer->wait_limit_ms) {
            error_record(err, ERROR_TIMEOUT, "a queue is full, or the group is being changed");
            return error_hint(err, "send the same input again later: transactions that are already "
                                   "queued are skipped");
        }
        stop_wait(-1, LOOK_GAP_MS);
    }
}

void producer_limit_waits(struct producer *producer, int timeout_ms)
{
    producer->wait_limit_ms = timeout_ms;
}

static bool begin_transaction(struct producer *producer, struct error *err)
{
    if (router_in_transaction(producer->router)) {
        return true;
    }
    bool ok = await_turn(producer, true, err);
    column_filter_begin(&producer->columns,
                        ignored_columns_after(producer->group_state, producer->fed_lsn));
    return ok;
}

static bool sink_change(void *context, const struct change *change, struct error *err)
{
    struct producer *producer = context;
    struct change kept = *change;
    return begin_transaction(producer, err) &&
           column_filter_apply(&producer->columns, producer->group_state, &kept, err) &&
           router_change(producer->router, &kept, err);
}

/* A report that is lost only makes the lag look greater, so feeding goes on, and gives a control
 * store that keeps it waiting a tenth of its time at most. */
static void report_heard(struct producer *producer, int64_t time_us)
{
    int64_t start_us = clock_monotonic_us();
    if (start_us < producer->report_at_us || producer->control_failing) {
        return;
    }
    const char *group = producer->group_state->name;
    const struct note note = {
        NOTE_HEARD, group, producer->only_queue ? producer->only_queue : group, .time_us = time_us};
    struct error ignored;
    bool reported = site_client_note(producer->site, &note, &ignored);
    producer->report_at_us = start_us + HEARD_GAP_MS * US_PER_MS +
                             (reported ? 0 : 10 * (clock_monotonic_us() - start_us));
}

/* The routes change once every queue durably has all that lies before the barrier. So after a crash
 * only the barrier can be read again under the new ones, and it is routed the same under both. */
static bool commit_with_tables(struct producer *producer, lsn_t lsn, int64_t time_us,
                               struct error *err)
{
    const struct table_origins *origins = router_table_origins(producer->router);
    const char *group = producer->group_state->name;
    struct note note = {NOTE_BARRIER, group, producer->only_queue ? producer->only_queue : group,
                        .facts = {origins->items, origins->count}, .lsn = lsn};
    if (producer->columns.has_followed) {
        note.earlier = producer->group_state->settings.ignore_columns;
        note.current = ignored_columns_text(&producer->columns.list, &producer->columns.scratch);
    }
    return router_flush(producer->router, err) && site_client_note(producer->site, &note, err) &&
           CRASH_POINT("barrier.routed") &&
           site_client_read(producer->site, group, &producer->group_state, NULL, err) &&
           router_commit(producer->router, lsn, time_us, err) && adopt_group_state(producer, err);
}

/* A heartbeat does not wait for room: it is tiny, and may be what lets a sibling drain. The other
 * queues' producers may never hear of its LSN, so it stops at that of a hold on its way. */
static bool await_heartbeat_turn(struct producer *producer, lsn_t lsn, int64_t time_us,
                                 struct error *err)
{
    while (await_turn(producer, false, err)) {
        const struct group_state *group = producer->group_state;
        if (!producer->only_queue || group->hold != HOLD_PRODUCERS || lsn <= group->hold_lsn) {
            return true;
        }
        if (!router_commit(producer->router, group->hold_lsn, time_us, err)) {
            break;
        }
    }
    return false;
}

static bool sink_commit(void *context, lsn_t lsn, int64_t time_us, struct error *err)
{
    struct producer *producer = context;
    bool ok = (router_in_transaction(producer->router) ||
               await_heartbeat_turn(producer, lsn, time_us, err)) &&
              (router_table_origins(producer->router)->count > 0 ||
                       (router_in_transaction(producer->router) && producer->columns.has_followed)
                   ? commit_with_tables(producer, lsn, time_us, err)
                   : router_commit(producer->router, lsn, time_us, err));
    if (ok) {
        producer->fed_lsn = lsn_max(producer->fed_lsn, lsn);
        report_heard(producer, time_us);
    }
    return ok;
}

struct change_sink producer_sink(struct producer *producer)
{
    return (struct change_sink){producer, sink_change, sink_commit};
}

static bool await_input(struct producer *producer, int fd, int64_t deadline_us, struct error *err)
{
    bool between = !router_in_transaction(producer->router);
    bool readable = false;
    bool rung = false;
    do {
        /* Sending again on each round also notices an append that has failed since. */
        if (!keep_going(producer, err) || !router_send(producer->router, err) ||
            (between && !look_if_due(producer, err))) {
            return false;
        }
        int gap_ms = between ? clock_ms_until(producer->heed_at_us) : 0;
        bool deaf = rung && gap_ms > 0;
        struct pollfd watches[] = {
            {.fd = fd, .events = POLLIN},
            {.fd = stop_fd(), .events = POLLIN},
            {.fd = between && !deaf ? producer->wake_fd : -1, .events = POLLIN},
        };
        int wait_ms = deaf ? gap_ms : SLOW_POLL_MS;
        if (deadline_us - clock_monotonic_us() < wait_ms * US_PER_MS) {
            wait_ms = clock_ms_until(deadline_us);
        }
        if (poll(watches, COUNT_OF(watches), wait_ms) < 0 && errno != EINTR) {
            return error_errno(err, "cannot wait for input");
        }
        readable = watches[0].revents != 0;
        rung = watches[2].revents != 0;
    } while (!readable && clock_monotonic_us() < deadline_us);
    return keep_going(producer, err);
}

bool producer_await_input(struct producer *producer, int fd, struct error *err)
{
    return is_readable(fd) ? keep_going(producer, err) : await_input(producer, fd, INT64_MAX, err);
}

bool producer_idle(struct producer *producer, int fd, int timeout_ms, struct error *err)
{
    return await_input(producer, fd, clock_monotonic_us() + timeout_ms * US_PER_MS, err);
}

const struct group_state *producer_group(const struct producer *producer)
{
    return producer->group_state;
}

/* A command that changes the group waits only for producers that hold their locks, so the group
 * state to act on is one read after taking them. */
static bool start(struct producer *producer, struct error *err)
{
    int64_t locked_under = 0;
    do {
        locked_under = producer->group_state->generation;
        if (!claim_queues(producer, err) ||
            !site_client_read(producer->site, producer->group_state->name, &producer->group_state,
                              NULL, err)) {
            return false;
        }
    } while (producer->group_state->generation != locked_under);
    return adopt_group_state(producer, err) && look(producer, err);
}

struct producer *producer_open(struct site_client site, const char *name,
                               const struct router_options *options, struct error *err)
{
    struct group_state *group = NULL;
    if (!site_client_read(site, name, &group, NULL, err)) {
        return NULL;
    }
    struct producer *producer = mem_zeroed(1, sizeof *producer);
    producer->site = site;
    producer->group_state = group;
    producer->only_queue = group_state_queue(group, name) ? mem_strdup(name) : NULL;
    producer->router = router_new(options);
    producer->wake_fd = site_client_wake_fd(site, group->name);
    producer->acknowledged = -1;
    if (!start(producer, err)) {
        producer_free(producer);
        return NULL;
    }
    return producer;
}

void producer_free(struct producer *producer)
{
    if (!producer) {
        return;
    }
    while (producer->claim_count > 0) {
        drop_claim(producer, producer->claim_count - 1);
    }
    router_free(producer->router);
    column_filter_free(&producer->columns);
    group_state_free(producer->group_state);
    free(producer->claims);
    free(producer->only_queue);
    free(producer);
}

bool producer_stopped(const struct producer *producer)
{
    return producer->stopped;
}

struct router *producer_router(struct producer *producer)
{
    return producer->router;
}
