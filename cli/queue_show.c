#include "cli/command.h"
#include "cli/listing.h"
#include "ops/status/describe.h"

static bool run(struct invocation *call, struct error *err)
{
    struct control *control = invocation_control(call, CONTROL_READ, err);
    return control != NULL &&
           listing_print(describe_queue(control, invocation_operand(call, 0), err), NULL,
                         invocation_flag(call, "json"));
}

const struct command command_queue_show = {
    .name = "queue show",
    .operands = "QUEUE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a queue's tables, store, channel and settings",
    .example = "lockstep queue show accounts",
    .options =
        (const struct command_option[]){
            {"json", NULL, "Print a JSON object"},
            {0},
        },
    .run = run,
};
