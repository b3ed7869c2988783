#include "cli/commands.h"

#include "applier/applier.h"
#include "base/lsn_text.h"
#include "base/stop.h"
#include "ops/alert/alert.h"

#include <stdio.h>

#define DEFAULT_TIMEOUT_MS 60000

/* For waits that cannot be cancelled, such as on a target that does not answer. */
#define STOP_GRACE_SECONDS 5

static void print_hold(const struct applier_report *report)
{
    static const char *const causes[] = {
        [GATE_PAUSED] = "it is paused",
        [GATE_LOADING] = "its tables are yet to be loaded",
        [GATE_HALTED_SIBLING] = "a queue that it commits with is paused, stopped or loading",
        [GATE_MOVE] = "tables have moved from a queue that is behind",
        [GATE_APPLYUPTO] = "applyupto is set",
        [GATE_CLEARING] = "its next transaction may be later than applyupto",
        [GATE_STEP] = "the next round of step mode has not begun",
        [GATE_HOLD] = "a command holds the group",
        [GATE_FAILOVER] = "the group is closed by a failover",
    };
    if (report->held_by == GATE_OPEN || report->max_cmt_lsn <= report->applied_lsn) {
        return;
    }
    printf("received through LSN %s; the rest is held: ", lsn_text(report->max_cmt_lsn).text);
    if (report->held_by == GATE_SIBLING) {
        printf("waiting for queue %s\n", report->waiting_for);
    } else if (report->waiting_for[0] != '\0') {
        printf("%s; waiting for queue %s\n", causes[report->held_by], report->waiting_for);
    } else {
        printf("%s\n", causes[report->held_by]);
    }
}

static void follow_alerts(void *alerter, const struct group_state *group)
{
    alerter_follow(alerter, group);
}

static bool run(struct invocation *call, struct error *err)
{
    struct applier_options options = {
        .queue = invocation_operand(call, 0),
        .mode = invocation_flag(call, "once") ? APPLIER_ONCE : APPLIER_FOLLOW,
        .spare = invocation_flag(call, "spare"),
        .retry_for_ms = DEFAULT_TIMEOUT_MS,
    };
    if (!invocation_seconds(call, "timeout", &options.retry_for_ms, err)) {
        return false;
    }
    if (options.mode == APPLIER_FOLLOW) {
        stop_exit_within(STOP_GRACE_SECONDS);
    }
    stop_listen();
    struct control *control = invocation_control(call, CONTROL_WRITE, err);
    if (control == NULL) {
        return false;
    }
    struct alerter *alerter = alerter_new(control_url(control)->location);
    options.on_refresh = options.mode == APPLIER_FOLLOW ? follow_alerts : NULL;
    options.context = alerter;
    struct applier_report report;
    bool ok = applier_run(control, &options, &report, err);
    alerter_free(alerter);
    if (!ok) {
        return false;
    }
    if (options.mode == APPLIER_ONCE) {
        printf("queue %s: applied %" PRId64 " transaction%s, %" PRId64 " row%s; now at LSN %s\n",
               options.queue, report.transactions, report.transactions == 1 ? "" : "s", report.rows,
               report.rows == 1 ? "" : "s", lsn_text(report.applied_lsn).text);
        if (report.sibling_transactions > 0) {
            printf("in the same commits: %" PRId64 " transaction%s of the other queues\n",
                   report.sibling_transactions, report.sibling_transactions == 1 ? "" : "s");
        }
        print_hold(&report);
    }
    return true;
}

const struct command command_apply = {
    .name = "apply",
    .operands = "QUEUE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Apply one queue to the target, in step with its group",
    .details = "Reads ahead, publishes how far the queue is complete, and applies up to the lowest "
               "LSN that the group's synchronized queues have published. In mode=atomic, one "
               "of the group's appliers commits for them all. Runs until SIGINT or "
               "SIGTERM. To run one for each queue, use `lockstep run`.",
    .example = "lockstep apply accounts --once",
    .options =
        (const struct command_option[]){
            {"once", NULL, "Apply all that can be applied now, report what is waiting, and exit"},
            {"spare", NULL, "If the queue has an applier, wait to take over from it"},
            {"timeout", "SECONDS", "With --once, how long to retry a busy target (default: 60)"},
            {0},
        },
    .run = run,
};
