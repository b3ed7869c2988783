#include "ops/load/load.h"
#include "base/log.h"
#include "base/lsn_text.h"
#include "base/text.h"
#include "cli/command.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A load survives a kill anywhere, so a signal need not wait for a safe point, which may lie behind
 * a lock or the building of an index. */
static void end_at_once(int signal_number)
{
    (void)signal_number;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it neither locks nor allocates. */
    log_last_words("the load was interrupted", "run load again to copy what is left");
    _exit(1);
}

static bool parse_options(struct invocation *call, struct arena *arena,
                          struct load_options *options, struct error *err)
{
    if (!invocation_tables(call, arena, &options->tables, err)) {
        return false;
    }
    const char *jobs = invocation_option(call, "jobs");
    int64_t count = 0;
    if (jobs != NULL &&
        (!text_to_int64(jobs, strlen(jobs), &count) || count < 1 || count > LOAD_MAX_JOBS)) {
        return error_set(err, ERROR_INPUT, "--jobs takes a number from 1 to %d, not \"%s\"",
                         LOAD_MAX_JOBS, jobs);
    }
    options->jobs = (size_t)count;
    return true;
}

static void print_report(const struct load_options *options, const struct load_report *report)
{
    if (report->is_streamed && report->lsn != LSN_NONE) {
        printf("group %s: its source's snapshot is applied, as of LSN %s\n", options->group,
               lsn_text(report->lsn).text);
    } else if (report->is_streamed) {
        printf("group %s: its source's snapshot is applied\n", options->group);
    } else if (report->table_count == 0) {
        printf("group %s: nothing to load; --truncate copies loaded tables again\n",
               options->group);
    } else {
        printf("group %s: loaded %zu table%s, %" PRId64 " row%s, as of LSN %s in %.1f s\n",
               options->group, report->table_count, report->table_count == 1 ? "" : "s",
               report->row_count, report->row_count == 1 ? "" : "s", lsn_text(report->lsn).text,
               report->seconds);
    }
    if (report->left_count > 0) {
        printf("%zu more %s not loaded; to copy the rest, run: lockstep load %s\n",
               report->left_count, report->left_count == 1 ? "is" : "are", options->group);
    }
}

static bool run(struct invocation *call, struct error *err)
{
    struct load_options options = {
        .group = invocation_operand(call, 0),
        .truncate = invocation_flag(call, "truncate"),
    };
    (void)signal(SIGINT, end_at_once);
    (void)signal(SIGTERM, end_at_once);
    struct arena arena = {0};
    struct load_report report;
    struct control *control = parse_options(call, &arena, &options, err)
                                  ? invocation_control(call, CONTROL_WRITE, err)
                                  : NULL;
    bool ok = control != NULL && load_run(control, &options, &report, err);
    if (ok) {
        print_report(&options, &report);
    }
    arena_free(&arena);
    return ok;
}

const struct command command_load = {
    .name = "load",
    .operands = "GROUP",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Copy the source's tables to the target, while the source takes writes",
    .details = "Copies the tables that are not loaded yet, creating those that the target lacks.\n"
               "It never replaces rows without --truncate. If it is killed, run it again: it\n"
               "copies only what is left. run starts it by itself when it is due.",
    .example = "lockstep load bank --tables accounts --truncate",
    .options =
        (const struct command_option[]){
            {"tables", "A,B", "Only these tables, by name or glob"},
            {"truncate", NULL, "Copy even loaded tables, replacing the target's rows"},
            {"jobs", "N", "Tables or ranges to copy at once (default: the agents setting)"},
            {0},
        },
    .run = run,
};
