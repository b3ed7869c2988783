/* Polling until a time is up: `while (!is_done()) { if (!deadline_pause(&deadline)) ... }`. */
#ifndef BASE_DEADLINE_H
#define BASE_DEADLINE_H

#include <stdbool.h>
#include <stdint.h>

struct deadline {
    int64_t end_us;
    int pause_ms; /* The last. They grow, so that a short wait ends promptly. */
};

/* A negative time is never up. */
struct deadline deadline_in(int64_t timeout_ms);

bool deadline_has_passed(const struct deadline *deadline);

/* Pauses before the next look. False if the time was up already, or at a stop request. */
bool deadline_pause(struct deadline *deadline);

/* The same, for work that a stop request must not cut short. */
bool deadline_sleep(struct deadline *deadline);

#endif
