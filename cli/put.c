#include "capture/put.h"
#include "base/lsn_text.h"
#include "base/stop.h"
#include "cli/site.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool open_input(const char *path, struct put_options *options, struct error *err)
{
    options->fd = STDIN_FILENO;
    options->input_name = "standard input";
    if (!path || strcmp(path, "-") == 0) {
        return true;
    }
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        return error_set(err, ERROR_INPUT, "cannot read %s: it is a directory", path);
    }
    options->fd = open(path, O_RDONLY | O_CLOEXEC);
    options->input_name = path;
    if (options->fd < 0) {
        error_record_errno(err, "cannot open %s", path);
        err->kind = ERROR_INPUT;
        return false;
    }
    return true;
}

/* A signal is the ordinary end of a pipe, but a script must not take a file cut short for done. */
static bool check_finished(const struct put_options *options, const struct put_result *result,
                           struct error *err)
{
    struct stat status;
    if (!result->stopped || fstat(options->fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        return true;
    }
    error_record(err, ERROR_FAILED, "stopped before the end of %s", options->input_name);
    return error_hint(err,
                      "run the same put again: transactions that are already queued are skipped");
}

static bool run(struct invocation *call, struct error *err)
{
    struct put_options options = {
        .name = invocation_operand(call, 0),
        .replayed = invocation_flag(call, "replayed"),
    };
    const char *format = invocation_option(call, "format");
    if (format && !json_format_parse(format, &options.format, err)) {
        return false;
    }
    struct site_client site;
    if (!site_open(call, false, &site, err)) {
        return false;
    }
    if (!open_input(invocation_operand(call, 1), &options, err)) {
        site_close(call, site);
        return false;
    }
    stop_listen();
    struct put_result result;
    bool ok = put_run(site, &options, &result, err) && check_finished(&options, &result, err);
    site_close(call, site);
    if (result.flushed) {
        printf("%s: enqueued %" PRId64 " transaction%s, skipped %" PRId64
               " already held; complete through LSN %s\n",
               options.name, result.counts.enqueued, result.counts.enqueued == 1 ? "" : "s",
               result.counts.skipped, lsn_text(result.lsn).text);
    }
    if (options.fd != STDIN_FILENO) {
        close(options.fd);
    }
    return ok;
}

const struct command command_put = {
    .name = "put",
    .operands = "NAME [FILE]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Enqueue transactions from a file or standard input",
    .details = "For a group, each change goes to the queue that claims its table. For a queue,\n"
               "the other queues' tables are left out. The input may be a pipe that never ends.\n"
               "\n"
               "Transactions that a queue already holds are skipped, so a put can be run again.\n"
               "At a bad line, the whole transactions before it are kept.",
    .example = "lockstep put bank changes.jsonl",
    .options =
        (const struct command_option[]){
            {"format", "FORMAT", "lockstep or wal2json, detected by default; or debezium"},
            {"replayed", NULL, "Skip transactions whose LSN goes back, instead of failing"},
            SITE_OPTIONS,
            {0},
        },
    .run = run,
};
