/* What is run against the group. Those without arguments are a process's main. */
#ifndef TESTS_SIM_COMMANDS_H
#define TESTS_SIM_COMMANDS_H

#include <stdbool.h>

void command_apply(void);

/* False if it failed or timed out. */
bool command_modify(const char *name, const char *word);

void command_modify_at_random(void);
void command_snapshot(void);

/* Sets `restarts` to false once it has reached a verdict. */
void command_failover(void);

#endif
