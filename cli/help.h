/* The help, on standard output, made from the commands' declarations. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"

/* Lists every command, or with `family` those whose first word it is. */
void help_print_overview(const char *family);

void help_print_command(const struct command *command);

#endif
