#include "ops/check/check.h"
#include "cli/command.h"
#include "cli/print.h"
#include "ops/check/connector.h"
#include "ops/check/connector_file.h"
#include "ops/common/document.h"

#include <stdio.h>
#include <stdlib.h>

static void print_item(const struct checklist_item *item)
{
    print_line("%-8s %s: %s%s%s", check_result_name(item->result), item->subject, item->name,
               item->problem != NULL ? ": " : "", item->problem != NULL ? item->problem : "");
    if (item->fix != NULL) {
        print_line("         fix: %s", item->fix);
    }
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

static bool print_connector(const char *kind, bool as_json, struct error *err)
{
    json_t *settings = connector_safe_settings(kind, err);
    if (settings == NULL) {
        return false;
    }
    if (as_json) {
        document_print(json_pack("{ssso}", "name", "PREFIX", "config", settings), true);
        return true;
    }
    printf("# Replace the words in capitals.\n");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(settings, name, value)
    {
        printf("%s=%s\n", name, json_string_value(value));
    }
    json_decref(settings);
    return true;
}

/* The path stays out of errors: it may be the configuration itself, mistaken for one. */
static bool judge_connector(const char *path, struct checklist *list, struct error *err)
{
    size_t size = 0;
    char *text = invocation_read_file(path, CONNECTOR_FILE_MAX_SIZE, &size, err);
    json_t *settings = text != NULL ? connector_file_parse(text, size, err) : NULL;
    bool ok = settings != NULL && connector_judge(settings, list, err);
    json_decref(settings);
    free(text);
    return ok || error_wrap(err, "the file of --connector-config");
}

static bool gather(struct invocation *call, struct checklist *list, struct error *err)
{
    const char *group = invocation_operand(call, 0);
    const char *path = invocation_option(call, "connector-config");
    if (group != NULL) {
        struct control *control = invocation_control(call, CONTROL_READ, err);
        if (control == NULL || !check_group(control, group, list, err)) {
            return false;
        }
    }
    return path == NULL || judge_connector(path, list, err);
}

static bool run(struct invocation *call, struct error *err)
{
    const char *group = invocation_operand(call, 0);
    const char *kind = invocation_option(call, "connector");
    bool judges = invocation_option(call, "connector-config") != NULL;
    bool wants_script = invocation_flag(call, "source-script");
    if ((kind != NULL) + judges + wants_script > 1) {
        return error_set(err, ERROR_INPUT,
                         "give only one of --connector, --connector-config and --source-script");
    }
    if (kind != NULL) {
        return print_connector(kind, invocation_flag(call, "json"), err);
    }
    if (group == NULL && !judges) {
        error_record(err, ERROR_INPUT, "check needs GROUP");
        return error_hint(err, "see: lockstep check --help");
    }
    if (wants_script) {
        struct control *control = invocation_control(call, CONTROL_READ, err);
        return control != NULL && print_script(control, group, err);
    }
    struct checklist list = {0};
    bool ok = gather(call, &list, err);
    if (ok && invocation_flag(call, "json")) {
        document_print(check_to_json(group, &list), true);
    } else {
        for (size_t i = 0; i < list.count; i++) {
            print_item(&list.items[i]);
        }
    }
    size_t failures = checklist_count(&list, CHECKLIST_FAILED);
    checklist_free(&list);
    if (ok && failures > 0) {
        fflush(stdout);
        error_record(err, ERROR_FAILED, "%s%s: %zu check%s failed", group != NULL ? "group " : "",
                     group != NULL ? group : "connector", failures, failures == 1 ? "" : "s");
        return error_hint(err, "apply the fix that is printed with each failure, then check again");
    }
    return ok;
}

const struct command command_check = {
    .name = "check",
    .operands = "[GROUP]",
    .min_operands = 0,
    .max_operands = 1,
    .summary = "Check connections, privileges and schemas, and print the fix for each failure",
    .details = "Changes nothing. Exits 1 if a check fails; a warning alone exits 0.",
    .example = "lockstep check bank",
    .options =
        (const struct command_option[]){
            {"json", NULL, "Print JSON"},
            {"source-script", NULL, "Print the SQL by which a superuser allows schema changes"},
            {"connector", "KIND", "Print a safe Debezium configuration: postgres or mysql"},
            {"connector-config", "FILE", "Judge a Debezium connector's properties or JSON"},
            {0},
        },
    .run = run,
};
