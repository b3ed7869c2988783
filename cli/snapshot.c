#include "ops/snapshot/snapshot.h"

#include "cli/command.h"

#define DEFAULT_TIMEOUT_MS 30000

static bool run(struct invocation *call, struct error *err)
{
    int timeout_ms = DEFAULT_TIMEOUT_MS;
    if (!invocation_seconds(call, "timeout", &timeout_ms, err)) {
        return false;
    }
    int code = 0;
    struct control *control = invocation_control(call, CONTROL_WRITE, err);
    if (control == NULL || !snapshot_run(control, invocation_operand(call, 0), timeout_ms,
                                         invocation_operands(call) + 1, &code, err)) {
        return false;
    }
    invocation_pass_exit_code(call, code);
    return true;
}

const struct command command_snapshot = {
    .name = "snapshot",
    .operands = "GROUP -- COMMAND...",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .summary = "Run a command against the target as it was at exactly one source LSN",
    .details =
        "The command finds the LSN in $LOCKSTEP_LSN. $LOCKSTEP_SNAPSHOT is a snapshot id on "
        "PostgreSQL, for pg_dump --snapshot or SET TRANSACTION SNAPSHOT; on SQLite it is "
        "the path of a private copy, which is removed afterwards. Apply pauses only until the "
        "snapshot is taken. No shell reads the command, and its exit status is passed on.",
    .example = "lockstep snapshot bank -- sh -c 'pg_dump --snapshot=$LOCKSTEP_SNAPSHOT standby'",
    .options =
        (const struct command_option[]){
            {"timeout", "SECONDS",
             "How long to wait for other commands, then for apply (default: 30)"},
            {0},
        },
    .run = run,
};
