/* The steps of ops/verify/mend.c, played on the simulated stores beside the real appliers. */
#ifndef TESTS_SIM_MEND_H
#define TESTS_SIM_MEND_H

#include <stdbool.h>

/* Takes the group to any LSN of the history, above its own or below, and leaves no producer. False
 * if it was abandoned part of the way. */
bool mend_play(void);

#endif
