#include "ops/wait/wait.h"

#include "base/lsn_text.h"
#include "cli/command.h"

#include <stdio.h>

static bool run(struct invocation *call, struct error *err)
{
    const char *name = invocation_operand(call, 0);
    lsn_t lsn = LSN_NONE;
    int timeout_ms = WAIT_FOREVER;
    if (!invocation_lsn(call, "lsn", &lsn, err) ||
        !invocation_seconds(call, "timeout", &timeout_ms, err)) {
        return false;
    }
    struct control *control = invocation_control(call, CONTROL_READ, err);
    if (!control || !wait_applied(control, name, &lsn, timeout_ms, err)) {
        return false;
    }
    if (lsn == LSN_NONE) {
        printf("%s has received nothing yet\n", name);
    } else {
        printf("%s has applied through LSN %s\n", name, lsn_text(lsn).text);
    }
    return true;
}

static const struct command_option options[] = {
    {"lsn", "LSN", "Wait for this LSN (default: the source's current one, or the queues' newest)"},
    {"timeout", "SECONDS", "Exit 5 after this long, and say why (default: no limit)"},
    {0},
};

const struct command command_wait = {
    .name = "wait",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Wait until a queue, or a whole group, has applied through an LSN",
    .details = "Without --lsn it also waits for a load that is due. It applies nothing itself, so "
               "run or apply must be running.",
    .example = "lockstep wait bank --lsn 16/B374D848 --timeout 30",
    .options = options,
    .run = run,
};
