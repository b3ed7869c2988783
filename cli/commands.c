/* The table of commands. Each is defined in the file of its name. */
#include "cli/commands.h"

/* Setting up. */

/* Replicating. */

/* Watching. */
extern const struct command command_wait;
extern const struct command command_sql;

/* Recovering. */

const struct command *const commands[] = {
    /* Setting up. */

    /* Replicating. */

    /* Watching. */
    &command_wait,
    &command_sql,

    /* Recovering. */

    NULL,
};

const struct command_option commands_common_options[] = {
    {"control", "URL", "The control store; else $LOCKSTEP_CONTROL, else ./lockstep.db"},
    {"help", NULL, "Show help; also -h"},
    {"version", NULL, "Show the version"},
    {0},
};
