/* How long to pause before trying again. */
#ifndef BASE_BACKOFF_H
#define BASE_BACKOFF_H

#include "base/clock.h"

/* 10 ms after a first failure, doubling with each earlier one, up to a second. */
static inline int64_t backoff_us(unsigned earlier_failures)
{
    return earlier_failures < 7 ? (10 * US_PER_MS) << earlier_failures : US_PER_SECOND;
}

#endif
