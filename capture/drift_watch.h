/* Watches a source's catalog for what its log does not say, on a thread with connections of its
 * own. It marks the group diverged when a loaded table changes in a way that is not sent, and keeps
 * a slot's warning and held bytes in the control store. It outlasts the loss of either database,
 * and several may watch one group. */
#ifndef CAPTURE_DRIFT_WATCH_H
#define CAPTURE_DRIFT_WATCH_H

#include "capture/site_client.h"

struct drift_watch;

struct drift_watch_options {
    struct site_client site; /* The watcher opens another from it. */
    const char *group;
    const char *slot; /* The group or the queue that the capture feeds. */
};

/* Copies the options. */
struct drift_watch *drift_watch_start(const struct drift_watch_options *options, struct error *err);

/* Waits for the first look, and fails if that has. Call it before feeding: what happened while
 * nothing was watching is then known before anything later is enqueued. */
bool drift_watch_await(struct drift_watch *watch, struct error *err);

/* Tells it of each transaction or heartbeat that the capture has read, in order. Never blocks. */
void drift_watch_pass(struct drift_watch *watch, lsn_t lsn, bool is_barrier);

/* Waits for the thread, and frees. NULL is allowed. */
void drift_watch_stop(struct drift_watch *watch);

#endif
