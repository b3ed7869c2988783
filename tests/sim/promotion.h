/* The source fails over to a standby of its own. */
#ifndef TESTS_SIM_PROMOTION_H
#define TESTS_SIM_PROMOTION_H

/* Ends the producers. If the fork rule lets the group follow, the history above the fork becomes
 * another; otherwise the old primary comes back. The caller starts the producers again. */
void promotion_play(void);

#endif
