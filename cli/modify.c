#include "ops/modify/modify.h"
#include "cli/command.h"
#include "cli/print.h"

static bool run(struct invocation *call, struct error *err)
{
    int timeout_ms = 30000;
    if (!invocation_seconds(call, "timeout", &timeout_ms, err)) {
        return false;
    }
    struct control *control = invocation_control(call, CONTROL_WRITE, err);
    struct buf summary = {0};
    bool ok = control != NULL &&
              modify(control, invocation_operand(call, 0), invocation_operands(call) + 1,
                     invocation_operand_count(call) - 1, timeout_ms, &summary, err);
    if (ok) {
        print_line("%s", buf_text(&summary));
    }
    buf_free(&summary);
    return ok;
}

const struct command command_modify = {
    .name = "modify",
    .operands = "NAME CHANGE...",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .summary = "Change a group or a queue while it runs",
    .details = "The changes are stored together or not at all. The command returns once running "
               "appliers are using them.\n\n"
               "KEY=VALUE: a setting; KEY=default undoes it. A list takes += and -=.\n"
               "mcgsyncoff, mcgsyncon: stop or start applying in step with the group.\n"
               "pause, resume: stop or restart applying; resume also retries after an error.\n"
               "applyupto=LSN|TIME|none: hold a whole group at one LSN or ISO 8601 time.\n"
               "skiptrans=LSN: skip one transaction, which marks the group as diverged.\n"
               "tables+=A,B, tables-=A,B: change a queue's tables; += moves them from another.\n"
               "target=URL, source=URL: move a group's databases.\n"
               "purgeq: delete the transactions that a failover left unapplied.\n"
               "reopen: replicate again after a failover.\n"
               "trust: declare the target equal to the source, so no longer diverged.",
    .example = "lockstep modify history mcgsyncoff conflict=force",
    .options =
        (const struct command_option[]){
            {"timeout", "SECONDS", "How long to wait for running processes (default: 30)"},
            {0},
        },
    .run = run,
};
