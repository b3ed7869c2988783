/* Capture from a source that only streams. It has no slot and no catalog, so the standby site keeps
 * what they would: where to read on, which tables there are, and the LSN of the first load.
 *
 * Invariant: a stored position is at or below what its queues hold durably. It only says where to
 * begin reading; the queues' LSNs decide what is new. */
#ifndef CAPTURE_STREAM_ONLY_H
#define CAPTURE_STREAM_ONLY_H

#include "base/map.h"
#include "capture/producer.h"

/* Fill the first four members and zero the rest. Free it even after a failure. */
struct stream_only {
    struct site_client site;
    struct producer *producer;
    struct table_set *tables;
    const char *name; /* The group or the queue that is fed. */

    struct source_positions positions;
    char *resume_position;
    struct source_state state;
    int64_t generation; /* Under which `state` was read. */
    struct map checked; /* By the id of a table, under that generation. */
    bool is_replacing;  /* The open transaction is a snapshot that replaces the target's rows. */
    struct map emptied; /* By name: the tables that it has truncated so far. */
};

/* Sets the group up if it is new, and fills `positions`. */
bool stream_only_prepare(struct stream_only *stream, struct source *source, struct error *err);
void stream_only_free(struct stream_only *stream);

/* The producer's sink, which also records each table, refuses one that no queue claims or whose
 * earlier changes were left out, and truncates for a snapshot that replaces. */
struct change_sink stream_only_sink(struct stream_only *stream);

/* For the two files behind this header. ERROR_UNAVAILABLE if the group has started anew. */
bool stream_only_read_state(struct stream_only *stream, struct error *err);

#endif
