/* A command line, taken apart by the declaration of its command. Commands see only command.h. */
#ifndef CLI_INVOCATION_H
#define CLI_INVOCATION_H

#include "cli/command.h"

enum invocation_action {
    INVOCATION_RUN,
    INVOCATION_HELP,
    INVOCATION_VERSION,
};

struct given_option {
    const char *name;  /* The declaration's. */
    const char *value; /* Empty for a flag. */
};

struct invocation {
    enum invocation_action action;
    const struct command *command; /* NULL for the version, and for help on no one command. */
    const char *family;            /* For help on all of "group" or "queue"; else NULL. */
    const char *log_format; /* NULL if not given. It is found even in a line that is refused. */
    const char **operands;
    size_t operand_count;
    struct given_option *options;
    size_t option_count;
    struct control *control;
    int exit_code; /* If the command succeeds. */
};

/* `args` ends with NULL, lacks the program's name and outlives `call`, which is to be freed even
 * after a failure. */
bool invocation_parse(struct invocation *call, char *const *args, struct error *err);
void invocation_free(struct invocation *call);

#endif
