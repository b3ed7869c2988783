#include "ops/check/check.h"
#include "base/text.h"
#include "cli/command.h"
#include "ops/common/document.h"

#include <stdio.h>
#include <stdlib.h>

static void print_item(const struct checklist_item *item)
{
    struct buf line = {0};
    buf_add_format(&line, "%-8s %s: %s", check_result_name(item->result), item->subject,
                   item->name);
    if (item->problem != NULL) {
        buf_add_text(&line, ": ");
        text_add_printable(&line, item->problem);
    }
    if (item->fix != NULL) {
        buf_add_text(&line, "\n         fix: ");
        text_add_printable(&line, item->fix);
    }
    printf("%s\n", buf_text(&line));
    buf_free(&line);
}

static bool print_script(struct control *control, const char *group, struct error *err)
{
    char *script = check_source_script(control, group, err);
    if (script == NULL) {
        return false;
    }
    printf("%s", script);
    free(script);
    return true;
}

static bool run(struct invocation *call, struct error *err)
{
    const char *group = invocation_operand(call, 0);
    struct checklist list = {0};
    struct control *control = invocation_control(call, CONTROL_READ, err);
    if (control != NULL && invocation_flag(call, "source-script")) {
        return print_script(control, group, err);
    }
    bool ok = control != NULL && check_group(control, group, &list, err);
    if (ok && invocation_flag(call, "json")) {
        document_print(check_to_json(group, &list), true);
    } else {
        for (size_t i = 0; i < list.count; i++) {
            print_item(&list.items[i]);
        }
    }
    size_t failures = checklist_count(&list, CHECKLIST_FAILED);
    checklist_free(&list);
    if (failures > 0) {
        fflush(stdout);
        error_record(err, ERROR_FAILED, "group %s: %zu check%s failed", group, failures,
                     failures == 1 ? "" : "s");
        return error_hint(err, "apply the fix that is printed with each failure, then check again");
    }
    return ok;
}

const struct command command_check = {
    .name = "check",
    .operands = "GROUP",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Check connections, privileges and schemas, and print the fix for each failure",
    .details = "Changes nothing. Exits 1 if a check fails; a warning alone exits 0.",
    .example = "lockstep check bank",
    .options =
        (const struct command_option[]){
            {"json", NULL, "Print JSON"},
            {"source-script", NULL, "Print the SQL by which a superuser allows schema changes"},
            {0},
        },
    .run = run,
};
