/* What this machine's processors are doing. */
#ifndef BASE_PROCESSORS_H
#define BASE_PROCESSORS_H

#include <stdbool.h>

/* Whether, at this instant, threads other than the caller want every one of them. False if the
 * kernel does not say. */
bool processors_are_busy(void);

#endif
