/* The producer, and with it the queues' locks, outlasts a lost source: commands that change the
 * group are answered meanwhile, and a spare does not take over only to meet the same trouble. */
#include "capture/capture.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "capture/session.h"
#include "capture/source_setup.h"
#include "coordinator/rules/repair_hint.h"

enum {
    BACKOFF_MIN_MS = 50,
    BACKOFF_MAX_MS = 2000,
    STEADY_MS = 1000, /* A stream that lasts this long starts the back-off afresh. */
    SPARE_POLL_MS = 100,
};

struct capture {
    struct site_client site;
    const char *name;
    struct group_state *group_state;
    struct producer *producer; /* NULL after a queue has failed. */
    struct table_set *tables;
    int backoff_ms;
    struct error reported; /* The last error that was logged and stored. */
};

static bool open_producer(struct capture *capture, struct error *err)
{
    const struct router_options routing = {.leave_unclaimed = true};
    capture->producer = producer_open(capture->site, capture->name, &routing, err);
    capture->tables = capture->producer ? table_set_new() : NULL;
    return capture->producer != NULL;
}

static void close_producer(struct capture *capture)
{
    if (capture->producer) {
        producer_free(capture->producer);
        table_set_free(capture->tables);
        capture->producer = NULL;
    }
}

/* True with no producer if a stop was requested first. */
static bool take_over(struct capture *capture, bool spare, bool again, struct error *err)
{
    for (bool first = true; !open_producer(capture, err); first = false) {
        if (!(spare && error_is_transient(err)) && !(again && err->kind == ERROR_UNAVAILABLE)) {
            return false;
        }
        if (first) {
            log_info("%s; waiting to take over", err->message);
        }
        if (!stop_wait(-1, SPARE_POLL_MS)) {
            break;
        }
    }
    return true;
}

/* Leaves every whole transaction durable and no part of another, so that the next stream starts
 * where the queues end. A queue that has failed is opened anew, and says itself where it ends. */
static void settle(struct capture *capture, struct error *err)
{
    struct router *router = producer_router(capture->producer);
    struct error failure = {0};
    router_abort(router);
    if (!router_flush(router, &failure)) {
        close_producer(capture);
    }
    if (failure.kind == ERROR_FENCED) {
        *err = failure;
    }
}

static bool attempt(struct capture *capture, struct error *err)
{
    if (!capture->producer && !open_producer(capture, err)) {
        return false;
    }
    const struct session_options options = {capture->site, capture->name, capture->producer,
                                            capture->tables};
    int64_t started_us = clock_monotonic_us();
    bool streamed = false;
    bool ok = session_run(&options, &streamed, err);
    settle(capture, err);
    if (streamed) {
        capture->reported = (struct error){0};
    }
    if (streamed && clock_monotonic_us() - started_us >= STEADY_MS * US_PER_MS) {
        capture->backoff_ms = 0;
    }
    return ok;
}

/* Whether there is nothing left to do, whatever error that has caused. */
static bool is_over(struct capture *capture)
{
    struct error unreadable = {0};
    if (stop_requested()) {
        return true;
    }
    if (!site_client_read(capture->site, capture->group_state->name, &capture->group_state, NULL,
                          &unreadable)) {
        return false;
    }
    const struct group_state *group = capture->group_state;
    if (group->phase != GROUP_OPEN) {
        log_info("group %s is closed by a failover, so capture ends", group->name);
    } else if (!group->source) {
        log_info("group %s no longer has a source, so capture ends", group->name);
    }
    return group->phase != GROUP_OPEN || !group->source;
}

static void report(struct capture *capture, const struct error *cause, bool stopped)
{
    if (!stopped && text_equal(cause->message, capture->reported.message)) {
        return;
    }
    if (!stopped) {
        log_warning("%s; trying again until it works", cause->message);
    }
    struct error trouble = {0};
    const struct note note = {NOTE_CAPTURE, capture->group_state->name, capture->name,
                              .cause = cause, .is_stopped = stopped};
    if (site_client_note(capture->site, &note, &trouble)) {
        capture->reported = *cause;
    }
}

static void back_off(struct capture *capture)
{
    capture->backoff_ms = (int)backoff_next(capture->backoff_ms, BACKOFF_MIN_MS, BACKOFF_MAX_MS);
    int64_t deadline_us = clock_monotonic_us() + capture->backoff_ms * US_PER_MS;
    struct error failure = {0};
    if (capture->producer && !producer_idle(capture->producer, -1, capture->backoff_ms, &failure) &&
        failure.kind != ERROR_FENCED) {
        close_producer(capture);
    }
    stop_wait(-1, clock_ms_until(deadline_us));
}

static bool keep_capturing(struct capture *capture, struct error *err)
{
    while (!is_over(capture)) {
        if (attempt(capture, err)) {
            continue;
        }
        if (is_over(capture)) {
            break;
        }
        repair_hint_fit(capture->group_state, err->hint, sizeof err->hint);
        bool may_pass = error_is_transient(err) || err->kind == ERROR_TIMEOUT;
        /* Whoever has fenced us now owns the row. */
        if (err->kind != ERROR_FENCED) {
            report(capture, err, !may_pass);
        }
        if (!may_pass) {
            return false;
        }
        back_off(capture);
    }
    return true;
}

/* A fence is no proof of a successor, so the locks are asked for again until there is an answer. */
static bool serve(struct capture *capture, bool spare, struct error *err)
{
    for (bool again = false; take_over(capture, spare, again, err); again = true) {
        if (keep_capturing(capture, err)) {
            return true;
        }
        if (err->kind != ERROR_FENCED) {
            break;
        }
        log_warning("becoming a spare again: %s", err->message);
        close_producer(capture);
    }
    return false;
}

/* A spare outwaits a standby site that cannot be reached yet. True with no group state after a stop
 * request. */
static bool find_group(struct capture *capture, bool spare, struct error *err)
{
    for (bool first = true;
         !site_client_read(capture->site, capture->name, &capture->group_state, NULL, err);
         first = false) {
        if (!spare || !error_is_transient(err)) {
            return false;
        }
        if (first) {
            log_warning("%s; trying again until it works", err->message);
        }
        if (!stop_wait(-1, BACKOFF_MAX_MS)) {
            break;
        }
    }
    return true;
}

bool capture_run(struct site_client site, const struct capture_options *options, struct error *err)
{
    struct capture capture = {.site = site, .name = options->name};
    bool ok = find_group(&capture, options->spare, err) &&
              (!capture.group_state || (source_setup_check_named(capture.group_state, err) &&
                                        serve(&capture, options->spare, err)));
    close_producer(&capture);
    group_state_free(capture.group_state);
    return ok;
}
