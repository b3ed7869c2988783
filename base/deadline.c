#include "base/deadline.h"

#include "base/clock.h"
#include "base/stop.h"

#include <poll.h>
#include <stddef.h>

#define LONGEST_PAUSE_MS 20

struct deadline deadline_in(int64_t timeout_ms)
{
    return (struct deadline){
        .end_us = timeout_ms < 0 ? INT64_MAX : clock_monotonic_us() + timeout_ms * US_PER_MS,
    };
}

bool deadline_has_passed(const struct deadline *deadline)
{
    return clock_monotonic_us() >= deadline->end_us;
}

static int next_pause_ms(struct deadline *deadline)
{
    deadline->pause_ms += deadline->pause_ms < LONGEST_PAUSE_MS;
    return deadline->pause_ms;
}

bool deadline_pause(struct deadline *deadline)
{
    return !deadline_has_passed(deadline) && stop_wait(-1, next_pause_ms(deadline));
}

bool deadline_sleep(struct deadline *deadline)
{
    if (deadline_has_passed(deadline)) {
        return false;
    }
    (void)poll(NULL, 0, next_pause_ms(deadline));
    return true;
}
