/* The simulated table of forwarded frames. */
#ifndef TESTS_SIM_FORWARDING_H
#define TESTS_SIM_FORWARDING_H

void forwarding_empty(void);

#endif
