#include "ops/status/status.h"
#include "base/lsn_text.h"
#include "base/mem.h"
#include "base/stop.h"
#include "base/timestamp.h"
#include "cli/command.h"
#include "cli/print.h"
#include "ops/common/document.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    WATCH_INTERVAL_MS = 1000
};

static void print_note(const char *label, const char *text)
{
    if (text != NULL && text[0] != '\0') {
        print_line("  %s: %s", label, text);
    }
}

struct lag_text {
    char text[32];
};

static struct lag_text lag_text(double seconds)
{
    struct lag_text lag = {"unknown"};
    if (!isnan(seconds)) {
        snprintf(lag.text, sizeof lag.text, "%.1f s", seconds);
    }
    return lag;
}

static const char *producer_text(const struct queue_status *queue)
{
    if (!queue->producer_running) {
        return "none";
    }
    return queue->feed == FEED_SILENT ? "silent" : "running";
}

/* Only the LSNs of a log count bytes, so other groups have no such column. */
static void print_backlog(const struct group_status *group, const char *text)
{
    if (group->lsn_format == LSN_WAL) {
        printf("  %11s", text);
    }
}

static void print_queue(const struct group_status *group, const struct queue_status *queue,
                        int width)
{
    printf("  %-*s  %-10s  %-4s  %-8s  %11s  %11s  %11s", width, queue->name, queue->state,
           queue->sync ? "on" : "off", producer_text(queue), lsn_text(queue->received_lsn).text,
           lsn_text(queue->max_cmt_lsn).text, lsn_text(queue->applied_lsn).text);
    struct lsn_text backlog = lsn_text_bytes(lsn_max(queue->received_lsn - queue->applied_lsn, 0));
    print_backlog(group, queue->applied_lsn != LSN_NONE ? backlog.text : "-");
    printf("  %8s%s\n", lag_text(queue->lag_seconds).text, queue->late ? "  LATE" : "");
}

static void print_queues(const struct group_status *group)
{
    int width = (int)strlen("QUEUE");
    for (size_t i = 0; i < group->queue_count; i++) {
        int length = (int)strlen(group->queues[i].name);
        width = length > width ? length : width;
    }
    printf("  %-*s  %-10s  %-4s  %-8s  %11s  %11s  %11s", width, "QUEUE", "STATE", "SYNC",
           "PRODUCER", "RECEIVED", "PUBLISHED", "APPLIED");
    print_backlog(group, "BACKLOG");
    printf("  %8s\n", "LAG");
    for (size_t i = 0; i < group->queue_count; i++) {
        print_queue(group, &group->queues[i], width);
    }
    for (size_t i = 0; i < group->queue_count; i++) {
        print_note(group->queues[i].name, group->queues[i].detail);
        print_note("  hint", group->queues[i].last_hint);
    }
}

static void print_capture(const struct capture_status *capture)
{
    if (capture->has_slot) {
        printf("  slot of %s: holds %.1f MB of the source's log%s\n", capture->name,
               (double)capture->held_bytes / (double)MEBIBYTE,
               capture->measured ? "" : ", when last seen");
    }
    char label[128];
    snprintf(label, sizeof label, "capture of %s %s", capture->name,
             capture->stopped ? "has STOPPED" : "last failed");
    print_note(label, capture->last_error);
    print_note("  hint", capture->last_hint);
    print_note("warning", capture->warning);
}

static void print_source(const struct source_status *source)
{
    if (source->load != NULL && source->table_count > 0) {
        printf("  load: %s, %zu of %zu tables copied\n", source->load, source->loaded_count,
               source->table_count);
    } else {
        print_note("load", source->load);
    }
    print_note("  last failure", source->load_error);
    print_note("  hint", source->load_hint);
    print_note("input", source->input_error);
    print_note("  hint", source->input_hint);
    print_note("source unreachable", source->error);
    for (size_t i = 0; i < source->capture_count; i++) {
        print_capture(&source->captures[i]);
    }
    print_note("WARNING", source->warning);
    print_note("warning", source->unread_warning);
}

static void print_limits(const struct group_status *group)
{
    if (group->is_stepping) {
        printf("  step mode: the round ends at LSN %s\n", lsn_text(group->step_lsn).text);
    }
    if (group->applyupto_time_us != 0) {
        printf("  applyupto: %s, ", timestamp_iso(group->applyupto_time_us).text);
    } else if (group->applyupto_lsn != LSN_MAX) {
        printf("  applyupto: ");
    }
    if (group->applyupto_lsn != LSN_MAX) {
        printf("LSN %s\n", lsn_text(group->applyupto_lsn).text);
    } else if (group->applyupto_time_us != 0) {
        printf("which no applier has reached\n");
    }
}

static void print_group(const struct group_status *group)
{
    lsn_format_use(group->lsn_format);
    printf("group %s: %s, sync %s", group->name, group->state, group->sync);
    if (group->has_safe_lsn) {
        printf(", safe LSN %s", lsn_text(group->safe_lsn).text);
    }
    printf(", lag %s\n", lag_text(group->lag_seconds).text);
    if (group->recoverable) {
        printf("  recoverable: yes, to LSN %s\n", lsn_text(group->recovery_lsn).text);
    }
    print_note("NOT recoverable", group->reason);
    print_note("  hint", group->hint);
    print_note("plain reads", group->reads_reason == NULL ? "consistent" : NULL);
    print_note("plain reads can be torn", group->reads_reason);
    print_limits(group);
    print_note("failover", group->failover);
    print_note("schema", group->schema_warning);
    print_note("ALERTS", group->alert_error);
    print_note("waiting", group->waiting_reason);
    print_source(&group->source);
    if (group->queue_count == 0) {
        printf("  no queues yet: lockstep queue add QUEUE --group %s --tables A,B\n", group->name);
    } else {
        print_queues(group);
    }
}

static void print_status(const struct status *status, bool json, bool watch)
{
    if (json) {
        document_print(status_to_json(status), !watch);
        return;
    }
    if (watch) {
        printf("%s", isatty(STDOUT_FILENO) ? "\033[H\033[2J" : "\n");
    }
    if (status->group_count == 0) {
        printf("no groups yet: lockstep group create GROUP --target URL\n");
    }
    for (size_t i = 0; i < status->group_count; i++) {
        printf("%s", i > 0 ? "\n" : "");
        print_group(&status->groups[i]);
    }
}

static bool run(struct invocation *call, struct error *err)
{
    bool watch = invocation_flag(call, "watch");
    bool check = invocation_flag(call, "check");
    int max_lag_ms = -1;
    if (!invocation_seconds(call, "max-lag", &max_lag_ms, err)) {
        return false;
    }
    if (max_lag_ms >= 0 && !check) {
        error_record(err, ERROR_INPUT, "--max-lag is a limit for --check");
        return error_hint(err, "add --check");
    }
    struct control *control = invocation_control(call, CONTROL_READ, err);
    if (control == NULL) {
        return false;
    }
    if (watch) {
        stop_listen();
    }
    bool ok = true;
    do {
        struct status status;
        ok = status_read(control, invocation_operand(call, 0), &status, err);
        if (ok) {
            print_status(&status, invocation_flag(call, "json"), watch);
            ok = (fflush(stdout) == 0 || error_errno(err, "cannot write the status")) &&
                 (!check || status_check(&status, max_lag_ms, err));
        }
        status_free(&status);
    } while (ok && watch && stop_wait(-1, WATCH_INTERVAL_MS));
    return ok;
}

const struct command command_status = {
    .name = "status",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "Show each group's positions, lag and health, and what holds it back",
    .details =
        "Works with everything else stopped. With --check it exits 3 if a failover would\n"
        "not be consistent, and 1 if it would fail, if capture is failing, or if a queue is\n"
        "stalled or not known to be within --max-lag.",
    .example = "lockstep status bank --check --max-lag 30",
    .options =
        (const struct command_option[]){
            {"json", NULL, "Print JSON; with --watch, one document a line"},
            {"watch", NULL, "Repeat every second, until interrupted or --check fails"},
            {"check", NULL, "Report the group's health in the exit code"},
            {"max-lag", "SECONDS", "With --check, the lag that counts as late"},
            {0},
        },
    .run = run,
};
