/* Named places at which a test can kill the process: one after each durable step.
 *
 * CRASH_POINT("operation.what_is_done") is always true, so it can stand in a chain of steps. Only a
 * build with LOCKSTEP_TESTS has any code for it. e2e_crash fails if a point is never reached. */
#ifndef BASE_CRASH_H
#define BASE_CRASH_H

#include <stdbool.h>

#ifdef LOCKSTEP_CRASH_POINTS

/* If $TEST_CRASH_LOG names a file that lacks the line `name`, adds it and dies by SIGKILL. */
bool crash_reach(const char *name);
#define CRASH_POINT(name) crash_reach(name)

#else

static inline bool crash_never(void)
{
    return true;
}
#define CRASH_POINT(name) crash_never()

#endif

#endif
