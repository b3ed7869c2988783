/* The channels table: who feeds a queue from another site, and how much has come. */
#ifndef COORDINATOR_STORE_CHANNELS_H
#define COORDINATOR_STORE_CHANNELS_H

#include "base/arena.h"
#include "coordinator/store/control.h"

struct channel_counters {
    int64_t connections;
    int64_t messages;
    int64_t frames;
    int64_t frames_repeated;
    int64_t bytes;
    int64_t wire_bytes;
    int64_t largest_message; /* Not summed: the greater is kept. */
};

struct channel_row {
    const char *peer;
    const char *producer;
    const char *transport;
    const char *state; /* connected, closed or broken. */
    int64_t update_time_us;
    struct channel_counters counters;
};

void channels_add(struct channel_counters *sum, const struct channel_counters *more);

/* Adds the row's counters to the stored ones, and replaces the rest. Its own write, not flushed. */
bool channels_record(struct control *control, const char *group, const char *queue,
                     const struct channel_row *row, struct error *err);

/* Leaves `peer` NULL if the queue has never had a channel. One whose `serve` died is broken. */
bool channels_read(struct control *control, const char *queue, struct arena *arena,
                   struct channel_row *row, struct error *err);

#endif
