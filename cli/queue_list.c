#include "cli/command.h"
#include "cli/listing.h"
#include "ops/common/document.h"
#include "ops/status/describe.h"

static bool run(struct invocation *call, struct error *err)
{
    static const char *const keys[] = {"name", "group", "sync", "paused", "tables", "store", NULL};
    const char *glob = invocation_operand_count(call) > 0 ? invocation_operand(call, 0) : "*";
    struct control *control = invocation_control(call, CONTROL_READ, err);
    json_t *queues = control != NULL ? describe_queues(control, glob, err) : NULL;
    if (queues == NULL) {
        return false;
    }
    if (invocation_flag(call, "json")) {
        document_print(queues, true);
    } else {
        listing_print_table(queues, keys);
        json_decref(queues);
    }
    return true;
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
            {"json", NULL, "Print an array of objects, with every setting"},
            {0},
        },
    .run = run,
};
