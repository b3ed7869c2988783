#include "ops/run/run.h"
#include "base/stop.h"
#include "cli/command.h"

#include <stddef.h>

static bool run(struct invocation *call, struct error *err)
{
    struct run_options options = {
        .group = invocation_operand(call, 0),
        .spare = invocation_flag(call, "spare"),
        .no_capture = invocation_flag(call, "no-capture"),
    };
    stop_listen();
    struct control *control = invocation_control(call, CONTROL_WRITE, err);
    return control != NULL && run_supervise(control, &options, err);
}

const struct command command_run = {
    .name = "run",
    .operands = "GROUP",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Keep a group's appliers, load and capture running",
    .details =
        "Runs one applier for each queue, as they are added and removed. If the group has a\n"
        "source, it also runs capture, and load when one is due. It restarts what ends.\n"
        "SIGTERM or Ctrl-C stops them all cleanly; if it is killed, they die with it.",
    .example = "lockstep run bank",
    .options =
        (const struct command_option[]){
            {"no-capture", NULL, "Leave capture to other processes"},
            {"spare", NULL, "If the group already has a supervisor, wait to take over"},
            {0},
        },
    .run = run,
};
