#include "ops/switchover/switchover.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "coordinator/store/registry.h"
#include "ops/common/document.h"

#include <stdio.h>

enum {
    DEFAULT_QUIET_MS = 1000,
    DEFAULT_TIMEOUT_MS = 60000,
};

/* `failure` is NULL if it succeeded. */
static void print_json(const char *group, const struct switchover_report *report,
                       const struct error *failure)
{
    const struct promotion *promotion = &report->failover.promotion;
    json_t *views = json_array();
    for (size_t i = 0; failure == NULL && i < promotion->view_count; i++) {
        json_array_append_new(views, document_text(promotion->views[i]));
    }
    document_print(json_pack("{so sb so so so sI so}", "group", document_text(group),
                             "switched_over", failure == NULL, "reason",
                             document_text(failure != NULL ? failure->message : NULL), "lsn",
                             failure != NULL ? json_null() : document_lsn(report->lsn), "reverse",
                             document_text(failure != NULL ? NULL : report->reverse),
                             "sequences_carried",
                             (json_int_t)(failure != NULL ? 0 : report->carried_sequences),
                             "materialized_views", views),
                   true);
}

static void print_text(const struct switchover_options *options,
                       const struct switchover_report *report)
{
    const struct promotion *promotion = &report->failover.promotion;
    printf("group %s %sswitched over at LSN %s: nothing was lost\n", options->group,
           report->was_done ? "has already " : "", lsn_text(report->lsn).text);
    if (report->carried_sequences > 0) {
        printf("sequences carried over from the source: %zu\n", report->carried_sequences);
    }
    for (size_t i = 0; i < promotion->stale_view_count; i++) {
        print_line("left unpopulated; to fill it, run: REFRESH MATERIALIZED VIEW %s;",
                   promotion->stale_views[i]);
    }
    if (!options->leaves_unfenced && !report->was_done) {
        puts("the old source is fenced; a switchover or failover back to it lifts that, and so "
             "does: lockstep unfence URL");
    }
    if (report->reverse != NULL) {
        printf("group %s replicates back; start it with: lockstep run %s\n", report->reverse,
               report->reverse);
    }
    puts("the application may now write to the target");
}

static bool run(struct invocation *call, struct error *err)
{
    struct switchover_options options = {
        .group = invocation_operand(call, 0),
        .reverse = invocation_option(call, "reverse"),
        .leaves_unfenced = invocation_flag(call, "no-fence"),
        .quiet_ms = DEFAULT_QUIET_MS,
        .timeout_ms = DEFAULT_TIMEOUT_MS,
    };
    if (!invocation_seconds(call, "timeout", &options.timeout_ms, err) ||
        !invocation_seconds(call, "quiet-for", &options.quiet_ms, err) ||
        (options.reverse != NULL && !registry_check_name(options.reverse, err))) {
        return false;
    }
    struct control *control = invocation_control(call, CONTROL_WRITE, err);
    if (control == NULL) {
        return false;
    }
    struct switchover_report report;
    bool ok = switchover_run(control, &options, &report, err);
    if (invocation_flag(call, "json")) {
        print_json(options.group, &report, ok ? NULL : err);
    } else if (ok) {
        print_text(&options, &report);
    }
    for (size_t i = 0; ok && i < report.failover.promotion.sequence_count; i++) {
        const struct promoted_sequence *sequence = &report.failover.promotion.sequences[i];
        if (sequence->warning != NULL &&
            (sequence->next == NULL || report.carried_sequences == 0)) {
            log_warning("sequence %s: %s", sequence->name, sequence->warning);
        }
    }
    switchover_report_free(&report);
    return ok;
}

const struct command command_switchover = {
    .name = "switchover",
    .operands = "GROUP",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Make the target the primary in a planned move, with no data loss",
    .details = "Stop the application's writes first. If the source is still being written, or the "
               "group is diverged, loading, paused or held, it exits 3 and replication continues. "
               "The old source is fenced against writes. Let the application write to the target "
               "only after it exits 0. It is safe to kill and repeat.",
    .example = "lockstep switchover bank --reverse back",
    .options =
        (const struct command_option[]){
            {"reverse", "NEWGROUP", "Set up replication back to the old source, with no copy"},
            {"no-fence", NULL, "Leave the old source open to writes, and its sessions connected"},
            {"quiet-for", "SECONDS", "How long the source must take no writes (default: 1)"},
            {"timeout", "SECONDS", "How long to wait for the target to catch up (default: 60)"},
            {"json", NULL, "Print the report as JSON"},
            {0},
        },
    .run = run,
};
