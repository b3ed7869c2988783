#include "applier/schedule/round_depth.h"

/* One round can work while the other commits. */
#define ALWAYS_OPEN 2

/* So many rounds make a rate, in which the newest has this weight. */
#define TRIAL_ROUNDS 8
#define NEWEST_WEIGHT 0.25

/* The target and the work may change, so the trials then start again. */
#define FORGET_AFTER_ROUNDS 512

/* A further round has to add this part of what each of the others does. */
#define LEAST_GAIN 0.4

void round_depth_note(struct round_depth *depth, size_t open, size_t changes, int64_t us)
{
    if (++depth->samples == FORGET_AFTER_ROUNDS) {
        *depth = (struct round_depth){0};
    }
    struct depth_rate *rate = &depth->rates[open];
    double weight = rate->samples++ == 0 ? 1 : NEWEST_WEIGHT;
    rate->changes_per_us += weight * ((double)changes / (double)(us + 1) - rate->changes_per_us);
}

bool round_depth_allows_more(const struct round_depth *depth, size_t open)
{
    if (open < ALWAYS_OPEN || open == SETTINGS_MAX_AGENTS) {
        return open < ALWAYS_OPEN;
    }
    const struct depth_rate *now = &depth->rates[open];
    const struct depth_rate *next = now + 1;
    if (next->samples < TRIAL_ROUNDS) {
        return now->samples >= TRIAL_ROUNDS;
    }
    /* It is measured again after the trial, or a cache that is warming would pass for a gain. */
    return now->samples >= 2 * TRIAL_ROUNDS &&
           next->changes_per_us > now->changes_per_us * (1 + LEAST_GAIN / (double)open);
}
