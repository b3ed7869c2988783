#include "capture/capture.h"
#include "base/stop.h"
#include "cli/site.h"

#define STOP_GRACE_SECONDS 2

static bool run(struct invocation *call, struct error *err)
{
    const struct capture_options options = {
        .name = invocation_operand(call, 0),
        .spare = invocation_flag(call, "spare"),
    };
    stop_listen();
    /* A source that does not answer can block a call for long. Whatever an abrupt end drops is
     * still in the slot. */
    stop_exit_within(STOP_GRACE_SECONDS);
    struct site_client site;
    if (!site_open(call, true, &site, err)) {
        return false;
    }
    bool ok = capture_run(site, &options, err);
    site_close(call, site);
    return ok;
}

const struct command command_capture = {
    .name = "capture",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Feed queues from the group's live source",
    .details = "For a group, one slot at the source feeds every queue. For a queue, it gets a\n"
               "slot of its own. The first capture or load sets the source up.\n"
               "\n"
               "It reconnects by itself. A lost slot, or a different or rewound source, ends it\n"
               "with exit code 3. SIGTERM or Ctrl-C stops it cleanly, and so does a failover.\n"
               "\n"
               "With --to it runs at the source's site, and needs no control store.",
    .example = "lockstep capture bank",
    .options =
        (const struct command_option[]){
            {"spare", NULL, "If a queue already has a producer, wait to take over"},
            SITE_OPTIONS,
            {"source", "URL", "With --to: the source, as this site reaches it"},
            {0},
        },
    .run = run,
};
