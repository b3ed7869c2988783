#include "cli/command.h"
#include "cli/listing.h"
#include "ops/status/describe.h"

static bool run(struct invocation *call, struct error *err)
{
    static const char *const keys[] = {"name", "sync", "queues", "target", "source", NULL};
    struct control *control = invocation_control(call, CONTROL_READ, err);
    return control != NULL &&
           listing_print(describe_groups(control, err), keys, invocation_flag(call, "json"));
}

const struct command command_group_list = {
    .name = "group list",
    .operands = "",
    .min_operands = 0,
    .max_operands = 0,
    .summary = "List the groups",
    .example = "lockstep group list --json",
    .options =
        (const struct command_option[]){
            {"json", NULL, "Print a JSON array of objects, with every setting"},
            {0},
        },
    .run = run,
};
