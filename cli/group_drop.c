#include "cli/command.h"
#include "ops/remove/remove.h"

#include <stdio.h>

static bool run(struct invocation *call, struct error *err)
{
    const char *name = invocation_operand(call, 0);
    struct control *control = invocation_control(call, CONTROL_WRITE, err);
    if (control == NULL || !remove_group(control, name, invocation_flag(call, "force"), err)) {
        return false;
    }
    printf("dropped group %s\n", name);
    return true;
}

const struct command command_group_drop = {
    .name = "group drop",
    .operands = "GROUP",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Remove a group and its queues",
    .details = "Deletes its slots, publication or triggers at the source, the queues' stores, with "
               "whatever they still hold, and their progress in "
               "the target. The replicated tables stay. Refused while anything runs on the group.",
    .example = "lockstep group drop bank",
    .options =
        (const struct command_option[]){
            {"force", NULL, "Continue if the source, a queue or the target is unreachable"},
            {0},
        },
    .run = run,
};
