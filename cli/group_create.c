#include "cli/command.h"
#include "ops/create/create.h"

#include <stdio.h>

static bool run(struct invocation *call, struct error *err)
{
    const struct group_request request = {
        .name = invocation_operand(call, 0),
        .target = invocation_option(call, "target"),
        .source = invocation_option(call, "source"),
        .settings = invocation_operands(call) + 1,
        .setting_count = invocation_operand_count(call) - 1,
        .checks_ignored = true,
    };
    if (request.target == NULL) {
        error_set(err, ERROR_INPUT, "group create needs --target");
        return error_hint(err, "name the database to apply changes to: --target standby.db");
    }
    if (!create_group(invocation_control_url(call), &request, err)) {
        return false;
    }
    printf("created group %s\n", request.name);
    return true;
}

const struct command command_group_create = {
    .name = "group create",
    .operands = "GROUP [KEY=VALUE...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Create a group of queues that are recovered together",
    .details = "Also creates the control store. The target need not exist yet. Settings given here "
               "are the defaults of the group's queues. A URL can be env:NAME or file:PATH, and is "
               "stored that way.",
    .example = "lockstep group create bank --target standby.db conflict=stop",
    .options =
        (const struct command_option[]){
            {"target", "URL", "A database, dir:PATH or a webhook; required"},
            {"source", "URL", "A database, or debezium://BROKERS/PREFIX"},
            {0},
        },
    .run = run,
};
