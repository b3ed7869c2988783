#include "cli/command.h"
#include "cli/listing.h"
#include "ops/status/describe.h"

static bool run(struct invocation *call, struct error *err)
{
    static const char *const keys[] = {"name", "group", "sync", "paused", "tables", "store", NULL};
    const char *glob = invocation_operand_count(call) > 0 ? invocation_operand(call, 0) : "*";
    struct control *control = invocation_control(call, CONTROL_READ, err);
    return control != NULL &&
           listing_print(describe_queues(control, glob, err), keys, invocation_flag(call, "json"));
}

const struct command command_queue_list = {
    .name = "queue list",
    .operands = "[GLOB]",
    .min_operands = 0,
    .max_operands = 1,
    .summary = "List the queues, or those whose names match",
    .example = "lockstep queue list 'acc*'",
    .options =
        (const struct command_option[]){
            {"json", NULL, "Print a JSON array of objects, with every setting"},
            {0},
        },
    .run = run,
};
