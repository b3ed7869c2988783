#include "cli/command.h"
#include "db/stall.h"
#include "sources/source.h"

#include <stdio.h>

static bool run(struct invocation *call, struct error *err)
{
    struct url url = {0};
    bool ok = url_resolve(invocation_operand(call, 0), NULL, &url, err) &&
              source_fence(&url, WRITE_FENCE_LIFT, stall_limit_ms(), err);
    if (ok) {
        printf("%s is no longer fenced by Lockstep\n", url.display);
    }
    url_free(&url);
    return ok;
}

const struct command command_unfence = {
    .name = "unfence",
    .operands = "URL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Let the old source of a switchover take writes again",
    .details = "Lifts the fence that switchover put on the database. What is written there "
               "afterwards is not replicated. A switchover or failover back to the database lifts "
               "the fence by itself.",
    .example = "lockstep unfence old.db",
    .run = run,
};
