/* The recorded streams of tests/data/debezium, as lines that a test can reorder or leave out. */
#ifndef TESTS_SUPPORT_DEBEZIUM_STREAM_H
#define TESTS_SUPPORT_DEBEZIUM_STREAM_H

#include <stdbool.h>
#include <stddef.h>

#define RECORDING_MAX_LINES 1200

struct recorded_line {
    const char *text; /* With its newline. It lives until scene_leave. */
    size_t partition; /* Numbers the topics' partitions from 0. */
};

struct recording {
    struct recorded_line lines[RECORDING_MAX_LINES];
    size_t count;
    size_t partition_count;
};

/* In the order in which the connector sent them. */
struct recording recording_read(const char *name);

/* Keeps each partition's order, and draws the rest from scene_random. */
void recording_interleave(struct recording *recording);

void recording_remove(struct recording *recording, size_t index);

/* Gives each partition the offsets from 0 on, as if the lines that are gone had never been sent. */
void recording_renumber(struct recording *recording);

/* Removes that line and the later ones of its partition. */
void recording_cut(struct recording *recording, size_t index);

/* The index of the first line that contains `part`. */
size_t recording_find(const struct recording *recording, const char *part);

/* Replaces the first `part` of one line. */
void recording_edit(struct recording *recording, size_t index, const char *part, const char *with);

/* Adds to mysql-bank-nogtid a TRUNCATE at that position of the binlog, in a topic of its own. */
void recording_add_lone_truncate(struct recording *recording, int offset, int position);

/* The lines from `first` on. */
const char *recording_text(const struct recording *recording, size_t first);

#endif
