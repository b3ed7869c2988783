#include "ops/browse/browse.h"
#include "cli/command.h"

static bool run(struct invocation *call, struct error *err)
{
    lsn_t after = LSN_NONE;
    if (!invocation_lsn(call, "after", &after, err)) {
        return false;
    }
    struct control *control = invocation_control(call, CONTROL_READ, err);
    return control && browse_queue(control, invocation_operand(call, 0), after, stdout, err);
}

const struct command command_browse = {
    .name = "browse",
    .operands = "QUEUE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print a queue's unapplied transactions, removing nothing",
    .details = "The output is in the format that put reads. After a failover, it shows "
               "the stranded transactions: those above the failover LSN.",
    .example = "lockstep browse accounts --after 1042",
    .options =
        (const struct command_option[]){
            {"after", "LSN", "Print only transactions above this LSN"},
            {0},
        },
    .run = run,
};
