/* Finds by trying how many large rounds are worth keeping open at once. No I/O.
 *
 * Each open round keeps the target from reusing the space of updated rows, which makes updates
 * dearer. Whether one more pays all the same depends on the target's processors and distance, and
 * only the rate at which it commits can show that. */
#ifndef APPLIER_SCHEDULE_ROUND_DEPTH_H
#define APPLIER_SCHEDULE_ROUND_DEPTH_H

#include "coordinator/rules/settings.h"

struct depth_rate {
    double changes_per_us;
    unsigned samples;
};

/* Start from {0}. */
struct round_depth {
    struct depth_rate rates[SETTINGS_MAX_AGENTS + 1]; /* By the number of open rounds. */
    unsigned samples;
};

/* A round has committed `us` after its start. It was the last of `open` rounds, which together had
 * this many changes. */
void round_depth_note(struct round_depth *depth, size_t open, size_t changes, int64_t us);

/* Whether another round should start beside `open` others. */
bool round_depth_allows_more(const struct round_depth *depth, size_t open);

#endif
