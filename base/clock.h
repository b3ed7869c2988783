/* Time, in microseconds. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>

#define US_PER_MS INT64_C(1000)
#define US_PER_SECOND INT64_C(1000000)

/* For durations and deadlines. */
int64_t clock_monotonic_us(void);

/* Since 1970, UTC. For showing and storing; no decision rests on it. */
int64_t clock_wall_us(void);

/* Milliseconds left until a monotonic deadline, rounded up and never negative: a poll() timeout. */
int clock_ms_until(int64_t deadline_us);

/* Brings a deadline forward to `time_us`, if that is earlier. */
static inline void clock_wake_by(int64_t *deadline_us, int64_t time_us)
{
    *deadline_us = time_us < *deadline_us ? time_us : *deadline_us;
}

#endif
