/* The table of commands. Each is defined in the file of its name. */
#include "cli/commands.h"

/* Setting up. */
extern const struct command command_group_create;
extern const struct command command_group_drop;
extern const struct command command_group_list;
extern const struct command command_queue_add;
extern const struct command command_queue_remove;
extern const struct command command_queue_list;
extern const struct command command_queue_show;
extern const struct command command_modify;
extern const struct command command_check;
extern const struct command command_config_export;
extern const struct command command_config_import;

/* Replicating. */
extern const struct command command_load;
extern const struct command command_put;
extern const struct command command_capture;
extern const struct command command_apply;
extern const struct command command_run;

/* Watching. */
extern const struct command command_status;
extern const struct command command_wait;
extern const struct command command_sql;
extern const struct command command_browse;
extern const struct command command_snapshot;
extern const struct command command_serve;
extern const struct command command_verify;

/* Recovering. */
extern const struct command command_failover;
extern const struct command command_switchover;
extern const struct command command_unfence;

/* Installing. */
extern const struct command command_completion;
extern const struct command command_manual;

const struct command *const commands[] = {
    /* Setting up. */
    &command_group_create,
    &command_group_drop,
    &command_group_list,
    &command_queue_add,
    &command_queue_remove,
    &command_queue_list,
    &command_queue_show,
    &command_modify,
    &command_check,
    &command_config_export,
    &command_config_import,

    /* Replicating. */
    &command_load,
    &command_put,
    &command_capture,
    &command_apply,
    &command_run,

    /* Watching. */
    &command_status,
    &command_wait,
    &command_sql,
    &command_browse,
    &command_snapshot,
    &command_serve,
    &command_verify,

    /* Recovering. */
    &command_failover,
    &command_switchover,
    &command_unfence,

    /* Installing. */
    &command_completion,
    &command_manual,

    NULL,
};

const struct command_option commands_common_options[] = {
    {"control", "URL", "The control store (default: $LOCKSTEP_CONTROL or ./lockstep.db)"},
    {"log-format", "FORMAT", "text or json (default: $LOCKSTEP_LOG_FORMAT or text)"},
    {"help", NULL, "Show help; also -h"},
    {"version", NULL, "Show the version"},
    {0},
};
