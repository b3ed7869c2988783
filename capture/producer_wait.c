/* Waits for input, or for a turn to feed, and keeps up with the group meanwhile. */
#include "capture/producer_state.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/stop.h"

#include <errno.h>
#include <poll.h>

/* Appliers send the same wakeup with every publish, so it is heeded no more often than this. It is
 * also how often a full queue is measured. */
#define LOOK_GAP_MS 25
#define SLOW_POLL_MS 500

static bool look_if_due(struct producer *producer, struct error *err)
{
    int64_t now_us = clock_monotonic_us();
    if (now_us < producer->heed_at_us) {
        return true;
    }
    producer->heed_at_us = now_us + LOOK_GAP_MS * US_PER_MS;
    bool due = now_us - producer->looked_us >= SLOW_POLL_MS * US_PER_MS || producer->wake_fd < 0 ||
               fd_is_readable(producer->wake_fd);
    return !due || producer_look(producer, err);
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
bool producer_await_turn(struct producer *producer, bool needs_room, struct error *err)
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

static bool await_input(struct producer *producer, int fd, int64_t deadline_us, struct error *err)
{
    bool between = !router_in_transaction(producer->router);
    bool readable = false;
    bool rung = false;
    do {
        int64_t send_in_ms =
            (router_send_due_us(producer->router) - clock_monotonic_us()) / US_PER_MS;
        /* Sending again on each round also notices an append that has failed since. */
        if (!keep_going(producer, err) ||
            (send_in_ms <= 0 && !router_send(producer->router, err)) ||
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
        if (send_in_ms > 0 && send_in_ms < wait_ms) {
            wait_ms = (int)send_in_ms;
        }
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
    return fd_is_readable(fd) ? keep_going(producer, err)
                              : await_input(producer, fd, INT64_MAX, err);
}

bool producer_idle(struct producer *producer, int fd, int timeout_ms, struct error *err)
{
    return await_input(producer, fd, clock_monotonic_us() + timeout_ms * US_PER_MS, err);
}
