#include "ops/failover/failover.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/timestamp.h"
#include "cli/command.h"
#include "cli/print.h"
#include "coordinator/rules/table_list.h"
#include "ops/common/document.h"
#include "ops/common/forecast.h"

#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 60000
};

static void add_promotion(json_t *object, const struct promotion *promotion)
{
    json_t *sequences = json_array();
    for (size_t i = 0; i < promotion->sequence_count; i++) {
        const struct promoted_sequence *sequence = &promotion->sequences[i];
        json_array_append_new(sequences,
                              json_pack("{so so so}", "name", document_text(sequence->name),
                                        "next_value", document_text(sequence->next), "warning",
                                        document_text(sequence->warning)));
    }
    json_t *views = json_array();
    for (size_t i = 0; i < promotion->view_count; i++) {
        json_array_append_new(views, document_text(promotion->views[i]));
    }
    json_object_set_new(object, "sequences", sequences);
    json_object_set_new(object, "materialized_views", views);
}

static void print_promotion(const struct promotion *promotion)
{
    if (promotion->sequence_count > 0) {
        puts("sequences, with the next value of each:");
    }
    for (size_t i = 0; i < promotion->sequence_count; i++) {
        const struct promoted_sequence *sequence = &promotion->sequences[i];
        print_line("  %s  %s", sequence->name, sequence->next != NULL ? sequence->next : "none");
    }
    if (promotion->stale_view_count > 0) {
        puts("materialized views not known to be populated; to fill them, run:");
    }
    for (size_t i = 0; i < promotion->stale_view_count; i++) {
        print_line("  REFRESH MATERIALIZED VIEW %s;", promotion->stale_views[i]);
    }
}

static enum forecast_kind verdict_of(const struct failover_report *report)
{
    if (report->is_blocked) {
        return FORECAST_BLOCKED;
    }
    return report->consistent ? FORECAST_CONSISTENT : FORECAST_INCONSISTENT;
}

static void print_json(const struct failover_report *report)
{
    json_t *stranded = json_object();
    json_t *queues = json_array();
    for (size_t i = 0; i < report->queue_count; i++) {
        const struct failover_queue *queue = &report->queues[i];
        json_object_set_new(stranded, queue->name,
                            report->is_target_alone ? json_null() : json_integer(queue->stranded));
        json_array_append_new(queues, json_pack("{so so so}", "name", document_text(queue->name),
                                                "applied_lsn", document_lsn(queue->applied_lsn),
                                                "store_error", document_text(queue->fault)));
    }
    json_t *object = json_object();
    json_object_set_new(object, "group", document_text(report->group));
    json_object_set_new(object, "failed_over", json_boolean(report->outcome == FAILOVER_DONE));
    json_object_set_new(object, "consistent",
                        json_boolean(verdict_of(report) == FORECAST_CONSISTENT));
    json_object_set_new(object, "verdict", document_text(forecast_name(verdict_of(report))));
    json_object_set_new(
        object, "reason",
        document_text(report->is_blocked ? report->obstacle.message : report->reason));
    json_object_set_new(object, "lsn", document_lsn(report->lsn));
    json_object_set_new(object, "time", document_time(report->time_us));
    json_object_set_new(object, "stranded", stranded);
    json_object_set_new(object, "queues", queues);
    add_promotion(object, &report->promotion);
    document_print(object, true);
}

static void print_text(const struct failover_report *report)
{
    static const char *const verbs[] = {
        [FAILOVER_FORECAST] = "would fail over at",
        [FAILOVER_REFUSED] = "has not failed over; the best that it can reach is",
        [FAILOVER_DONE] = "failed over at",
    };
    printf("group %s %s LSN %s", report->group,
           report->is_blocked ? "would fail before reaching" : verbs[report->outcome],
           lsn_text(report->lsn).text);
    if (report->time_us != 0) {
        struct timestamp_text time = timestamp_iso(report->time_us);
        printf(" (source time %s)", time.text);
    }
    static const char *const verdicts[] = {
        [FORECAST_CONSISTENT] = "consistent",
        [FORECAST_INCONSISTENT] = "NOT consistent",
        [FORECAST_BLOCKED] = "BLOCKED",
    };
    printf(": %s\n", verdicts[verdict_of(report)]);
    int width = (int)strlen("QUEUE");
    for (size_t i = 0; i < report->queue_count; i++) {
        int length = (int)strlen(report->queues[i].name);
        width = length > width ? length : width;
    }
    printf("  %-*s  %12s  %8s\n", width, "QUEUE", "APPLIED", "STRANDED");
    for (size_t i = 0; i < report->queue_count; i++) {
        const struct failover_queue *queue = &report->queues[i];
        char stranded[24] = "unknown";
        if (!report->is_target_alone) {
            (void)snprintf(stranded, sizeof stranded, "%" PRId64, queue->stranded);
        }
        printf("  %-*s  %12s  %8s\n", width, queue->name, lsn_text(queue->applied_lsn).text,
               stranded);
    }
    print_promotion(&report->promotion);
}

static bool conclude(const struct failover_report *report, struct error *err)
{
    (void)fflush(stdout);
    for (size_t i = 0; i < report->queue_count; i++) {
        if (report->queues[i].fault != NULL) {
            log_warning("queue %s is judged only by what is applied or still readable: %s",
                        report->queues[i].name, report->queues[i].fault);
        }
    }
    for (size_t i = 0; i < report->promotion.sequence_count; i++) {
        const struct promoted_sequence *sequence = &report->promotion.sequences[i];
        if (sequence->warning != NULL) {
            log_warning("sequence %s: %s", sequence->name, sequence->warning);
        }
    }
    if (report->is_blocked) {
        *err = report->obstacle;
        return false;
    }
    if (report->consistent) {
        return true;
    }
    error_record(err, ERROR_INCONSISTENT, "group %s is not consistent at LSN %s: %s", report->group,
                 lsn_text(report->lsn).text, report->reason);
    if (report->outcome == FAILOVER_DONE) {
        return error_hint(err, "check the target's tables before relying on them");
    }
    if (report->is_target_alone) {
        return error_hint(
            err, "nothing was changed; if the control store and the queues survive, fail over "
                 "without --target, or else accept an inconsistent target with --force");
    }
    return error_hint(err, "nothing was applied; supply what is missing and try again, or accept "
                           "an inconsistent target with --force or --without QUEUE");
}

static bool fail_over(struct invocation *call, const struct failover_options *options,
                      struct failover_report *report, struct error *err)
{
    const char *target = invocation_option(call, "target");
    if (target != NULL && options->without_count > 0) {
        error_record(err, ERROR_INPUT, "--target applies nothing, so it cannot leave a queue out");
        return error_hint(err, "to accept queues that stand at different LSNs, use --force");
    }
    if (target != NULL) {
        return failover_target_alone(target, options, report, err);
    }
    struct control *control =
        invocation_control(call, options->dry_run ? CONTROL_READ : CONTROL_WRITE, err);
    return control != NULL && failover_run(control, options, report, err);
}

static bool run(struct invocation *call, struct error *err)
{
    struct failover_options options = {
        .group = invocation_operand(call, 0),
        .dry_run = invocation_flag(call, "dry-run"),
        .force = invocation_flag(call, "force"),
        .before_ddl = invocation_flag(call, "before-ddl"),
        .timeout_ms = DEFAULT_TIMEOUT_MS,
    };
    struct arena arena = {0};
    struct table_list without = {0};
    struct failover_report report = {0};
    const char *names = invocation_option(call, "without");
    bool ok = names == NULL || table_list_parse(names, &arena, &without, err) ||
              error_wrap(err, "--without");
    options.without = without.names;
    options.without_count = without.count;
    ok = ok && invocation_seconds(call, "timeout", &options.timeout_ms, err) &&
         fail_over(call, &options, &report, err);
    if (ok) {
        (invocation_flag(call, "json") ? print_json : print_text)(&report);
        ok = conclude(&report, err);
    }
    failover_report_free(&report);
    arena_free(&arena);
    return ok;
}

const struct command command_failover = {
    .name = "failover",
    .operands = "GROUP",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Close a group and bring every queue to one consistent LSN",
    .details = "Needs neither the source nor running appliers, and is safe to repeat. If there "
               "is no consistent LSN it applies nothing and exits 3. --force and --without "
               "fail over to the best LSN available, and still exit 3. With --target it needs no "
               "control store and no queues either, and takes the target as it stands.",
    .example = "lockstep failover bank --dry-run",
    .options =
        (const struct command_option[]){
            {"dry-run", NULL, "Report whether it would be consistent, and change nothing"},
            {"json", NULL, "Print the report as JSON"},
            {"timeout", "SECONDS", "How long to wait for each lock or a busy target (default: 60)"},
            {"force", NULL, "Fail over even if the result is not consistent"},
            {"without", "QUEUE,...", "Choose the failover LSN without these queues"},
            {"before-ddl", NULL, "Stop just before a schema change that cannot be replayed"},
            {"target", "URL", "Fail over with nothing but this target"},
            {0},
        },
    .run = run,
};
