/* Every command of the program, and finding one by the words that a user typed. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/command.h"

/* In the order of the help; ends with NULL. */
extern const struct command *const commands[];

/* The options that every command takes; ends with {0}. */
extern const struct command_option commands_common_options[];

/* The command that is `first`, or `first` and `second`; NULL if there is none. `second` may be
 * NULL. */
const struct command *commands_find(const char *first, const char *second);

/* Whether `word` is the first of the command's two: "group" of "group create". */
bool command_in_family(const struct command *command, const char *word);
bool commands_have_family(const char *word);

/* Sets the usage error for words that commands_find does not know, and returns false. */
bool commands_unknown(const char *first, const char *second, struct error *err);

#endif
