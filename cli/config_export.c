#include "cli/command.h"
#include "ops/common/document.h"
#include "ops/config/config.h"

static bool run(struct invocation *call, struct error *err)
{
    struct config config = {0};
    struct control *control = invocation_control(call, CONTROL_READ, err);
    bool ok = control != NULL && config_read(control, &config, err);
    if (ok) {
        document_print(config_to_json(&config), true);
    }
    arena_free(&config.arena);
    return ok;
}

const struct command command_config_export = {
    .name = "config export",
    .operands = "",
    .summary = "Print groups, queues and settings as JSON",
    .details = "The output is sorted and stable, for version control. env: and file: references "
               "are printed as they are, and a password in a URL is masked.",
    .example = "lockstep config export > lockstep.json",
    .run = run,
};
