#include "cli/command.h"
#include "ops/remove/remove.h"

#include <stdio.h>

static bool run(struct invocation *call, struct error *err)
{
    const char *name = invocation_operand(call, 0);
    struct control *control = invocation_control(call, CONTROL_WRITE, err);
    if (control == NULL || !remove_queue(control, name, invocation_flag(call, "force"), err)) {
        return false;
    }
    printf("removed queue %s\n", name);
    return true;
}

const struct command command_queue_remove = {
    .name = "queue remove",
    .operands = "QUEUE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Take a queue out of its group",
    .details = "Deletes its own slot at the source, its store and its progress in the target. "
               "Refused while an applier or a producer that run did not start is using it. "
               "If its tables are left at another LSN than the rest, "
               "the group is marked diverged.",
    .example = "lockstep queue remove history",
    .options =
        (const struct command_option[]){
            {"force", NULL, "Discard unapplied transactions; remove a queue whose store is lost"},
            {0},
        },
    .run = run,
};
