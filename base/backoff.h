/* How long to pause before trying again. */
#ifndef BASE_BACKOFF_H
#define BASE_BACKOFF_H

#include "base/clock.h"

/* The pause after one more failure: twice the last, within bounds. `last` is 0 after a success. */
static inline int64_t backoff_next(int64_t last, int64_t shortest, int64_t longest)
{
    int64_t pause = last < shortest ? shortest : 2 * last;
    return pause < longest ? pause : longest;
}

/* For those who count: 10 ms after a first failure, doubling up to a second. */
static inline int64_t backoff_us(unsigned earlier_failures)
{
    int64_t pause_us = 0;
    for (unsigned i = 0; i <= earlier_failures && pause_us < US_PER_SECOND; i++) {
        pause_us = backoff_next(pause_us, 10 * US_PER_MS, US_PER_SECOND);
    }
    return pause_us;
}

#endif
