#include "base/lsn_text.h"
#include "cli/command.h"
#include "ops/create/create.h"

#include <stdio.h>

static bool run(struct invocation *call, struct error *err)
{
    struct queue_request request = {
        .name = invocation_operand(call, 0),
        .group = invocation_option(call, "group"),
        .tables = invocation_option(call, "tables"),
        .store = invocation_option(call, "store"),
        .settings = invocation_operands(call) + 1,
        .setting_count = invocation_operand_count(call) - 1,
        .timeout_ms = 30000,
    };
    if (request.group == NULL || request.tables == NULL) {
        error_set(err, ERROR_INPUT, "queue add needs %s", request.group ? "--tables" : "--group");
        return error_hint(err, "run: lockstep queue add QUEUE --group GROUP --tables A,B");
    }
    if (!invocation_seconds(call, "timeout", &request.timeout_ms, err)) {
        return false;
    }
    struct control *control = invocation_control(call, CONTROL_WRITE, err);
    lsn_t start_lsn = LSN_NONE;
    if (control == NULL || !create_queue(control, &request, &start_lsn, err)) {
        return false;
    }
    printf("added queue %s to group %s", request.name, request.group);
    if (start_lsn != LSN_NONE) {
        printf(", after LSN %s", lsn_text(start_lsn).text);
    }
    printf("\n");
    return true;
}

const struct command command_queue_add = {
    .name = "queue add",
    .operands = "QUEUE [KEY=VALUE...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Add a queue for some of the source's tables",
    .details =
        "Tables are names or globs; an exact name beats a glob. A table that another queue has "
        "moves to this one without a copy. The new queue starts where the others end.",
    .example = "lockstep queue add tellers --group bank --tables tellers,branches",
    .options =
        (const struct command_option[]){
            {"group", "GROUP", "The group that it joins; required"},
            {"tables", "A,B", "The tables that it takes; required"},
            {"store", "URL", "A path or kafka://BROKERS/TOPIC; default: CONTROL.queues/QUEUE.db"},
            {"timeout", "SECONDS", "How long to wait for running processes (default: 30)"},
            {0},
        },
    .run = run,
};
