#include "base/mem.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "ops/config/config.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_TIMEOUT_MS = 30000
};

static void print_change(const char *text)
{
    print_line("%s", text);
    (void)fflush(stdout);
}

static bool run(struct invocation *call, struct error *err)
{
    const char *path = invocation_operand(call, 0);
    struct config_import_options options = {
        .control_url = invocation_control_url(call),
        .dry_run = invocation_flag(call, "dry-run"),
        .timeout_ms = DEFAULT_TIMEOUT_MS,
        .report = print_change,
    };
    if (!invocation_seconds(call, "timeout", &options.timeout_ms, err)) {
        return false;
    }
    struct config config = {0};
    size_t count = 0;
    size_t size = 0;
    char *text = invocation_read_file(path, CONFIG_LIMIT_MB * MEBIBYTE, &size, err);
    bool ok = text != NULL && config_parse(text, size, &config, err) &&
              config_import(&config, &options, &count, err);
    free(text);
    arena_free(&config.arena);
    if (!ok) {
        return error_wrap(err, "%s", text_equal(path, "-") ? "standard input" : path);
    }
    if (count == 0) {
        puts("nothing to change");
    } else {
        printf("%s %zu change%s\n", options.dry_run ? "a real run would make" : "made", count,
               count == 1 ? "" : "s");
    }
    return true;
}

const struct command command_config_import = {
    .name = "config import",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Create or change groups, queues and settings to match a JSON file",
    .details =
        "FILE is in the form of config export; - is standard input. The whole file is checked "
        "before anything changes. Groups and queues that it omits stay, and settings that "
        "it omits return to their defaults. Relative paths start at the control store's "
        "folder. After the loss of the control store, this brings replication back.",
    .example = "lockstep config import lockstep.json --dry-run",
    .options =
        (const struct command_option[]){
            {"dry-run", NULL, "Print the changes and make none"},
            {"timeout", "SECONDS",
             "How long each change waits for running processes (default: 30)"},
            {0},
        },
    .run = run,
};
