/* Enqueues a change stream of JSON lines from a file, or from a pipe that may never end. */
#ifndef CAPTURE_PUT_H
#define CAPTURE_PUT_H

#include "capture/producer.h"
#include "input/json_read.h"

struct put_options {
    const char *name; /* A group or a queue. */
    int fd;           /* Or -1, with the input in `text`. */
    const char *text;
    size_t text_size;
    const char *input_name; /* For errors. */
    enum json_format format;
    bool replayed;
    int wait_limit_ms; /* For a full queue or a hold; 0 for none. */
};

struct put_result {
    bool flushed; /* The counts are of durable transactions. It can be true after a failure. */
    struct router_counts counts;
    lsn_t lsn;    /* Every queue that was fed holds everything up to it. */
    bool stopped; /* By a signal, before the input ended. */
};

/* Whatever ends it, the whole transactions read so far are flushed and an open one is dropped. A
 * stop request is no failure. */
bool put_run(struct site_client site, const struct put_options *options, struct put_result *result,
             struct error *err);

#endif
