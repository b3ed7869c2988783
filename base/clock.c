#include "base/clock.h"

#include <limits.h>
#include <time.h>

static int64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * US_PER_SECOND + now.tv_nsec / 1000;
}

int64_t clock_monotonic_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

int64_t clock_wall_us(void)
{
    return read_us(CLOCK_REALTIME);
}

int clock_ms_until(int64_t deadline_us)
{
    int64_t now_us = clock_monotonic_us();
    if (deadline_us <= now_us) {
        return 0;
    }
    int64_t left_ms = (deadline_us - now_us - 1) / US_PER_MS + 1;
    return left_ms < INT_MAX ? (int)left_ms : INT_MAX;
}
