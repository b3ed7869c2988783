/* Takes a command line apart in two passes, since options may come before the command that gives
 * them their meaning: first the words, which name the command, then the options. */
#include "base/mem.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/invocation.h"

#include <string.h>

/* Not "-", which means standard input, nor a query that opens with a comment. */
static bool is_option(const char *arg)
{
    return arg[0] == '-' && arg[1] != '\0' && strcspn(arg, " \n") >= strcspn(arg, "=");
}

static const struct command_option *find_in(const struct command_option *options, const char *arg)
{
    if (!text_starts_with(arg, "--")) {
        return NULL;
    }
    size_t size = strcspn(arg + 2, "=");
    for (; options && options->name; options++) {
        if (strlen(options->name) == size && strncmp(options->name, arg + 2, size) == 0) {
            return options;
        }
    }
    return NULL;
}

/* With no command, looks among the options of them all. */
static const struct command_option *find_option(const struct command *command, const char *arg)
{
    const struct command_option *option = find_in(commands_common_options, arg);
    if (command) {
        return option ? option : find_in(command->options, arg);
    }
    for (size_t i = 0; !option && commands[i]; i++) {
        option = find_in(commands[i]->options, arg);
    }
    return option;
}

/* Whether the argument after the option at `args` is its value. */
static bool takes_next(const struct command_option *option, char *const *args)
{
    return option && option->value && !strchr(args[0], '=') && args[1] &&
           !text_starts_with(args[1], "--");
}

static void drop_operands(struct invocation *call, size_t count)
{
    call->operand_count -= count;
    memmove(call->operands, call->operands + count, call->operand_count * sizeof(*call->operands));
    call->operands[call->operand_count] = NULL;
}

/* Gathers every word as an operand, and notes a request for help or the version. */
static void gather_words(struct invocation *call, char *const *args)
{
    bool options_ended = false;
    for (; *args; args++) {
        if (options_ended || !is_option(*args)) {
            call->operands[call->operand_count++] = *args;
            if (!call->command) {
                call->command = commands_find(call->operands[0], invocation_operand(call, 1));
            }
        } else if (text_equal(*args, "--")) {
            options_ended = true;
        } else if (text_equal(*args, "--help") || text_equal(*args, "-h")) {
            call->action = INVOCATION_HELP;
        } else if (text_equal(*args, "--version")) {
            call->action = INVOCATION_VERSION;
        } else if (text_starts_with(*args, "--log-format=")) {
            call->log_format = strchr(*args, '=') + 1;
        } else if (takes_next(find_option(call->command, *args), args)) {
            call->log_format = text_equal(*args, "--log-format") ? args[1] : call->log_format;
            args++;
        }
    }
}

/* Takes the command's own words off the operands. */
static bool choose_command(struct invocation *call, struct error *err)
{
    if (text_equal(invocation_operand(call, 0), "help")) {
        call->action = INVOCATION_HELP;
        drop_operands(call, 1);
    }
    const char *first = invocation_operand(call, 0);
    const char *second = invocation_operand(call, 1);
    if (!first) {
        return true;
    }
    call->command = commands_find(first, second);
    if (call->command) {
        drop_operands(call, strchr(call->command->name, ' ') ? 2 : 1);
        return true;
    }
    if (call->action == INVOCATION_HELP && !second && commands_have_family(first)) {
        call->family = first;
        return true;
    }
    return commands_unknown(first, second, err);
}

static bool add_option(struct invocation *call, const struct command_option *option,
                       const char *value, struct error *err)
{
    if (option->value && (!value || *value == '\0')) {
        return error_set(err, ERROR_INPUT, "--%s needs a value: --%s %s", option->name,
                         option->name, option->value);
    }
    if (!option->value && value) {
        return error_set(err, ERROR_INPUT, "--%s takes no value", option->name);
    }
    const char *earlier = invocation_option(call, option->name);
    if (earlier && value && !text_equal(earlier, value)) {
        return error_set(err, ERROR_INPUT, "--%s is given twice", option->name);
    }
    call->options[call->option_count++] = (struct given_option){option->name, value ? value : ""};
    return true;
}

static bool gather_options(struct invocation *call, char *const *args, struct error *err)
{
    for (; *args && !text_equal(*args, "--"); args++) {
        if (!is_option(*args)) {
            continue;
        }
        const struct command_option *option = find_option(call->command, *args);
        if (!option) {
            return error_set(err, ERROR_INPUT, "unknown option %.*s", (int)strcspn(*args, "="),
                             *args);
        }
        const char *equals = strchr(*args, '=');
        const char *value = equals ? equals + 1 : NULL;
        if (takes_next(option, args)) {
            value = *++args;
        }
        if (!add_option(call, option, value, err)) {
            return false;
        }
    }
    return true;
}

static bool check_operands(const struct invocation *call, struct error *err)
{
    const struct command *command = call->command;
    if (!command) {
        return error_set(err, ERROR_INPUT, "no command given");
    }
    if (call->operand_count < command->min_operands) {
        return error_set(err, ERROR_INPUT, "too few arguments; expected %s", command->operands);
    }
    if (call->operand_count > command->max_operands) {
        return error_set(err, ERROR_INPUT, "too many arguments; expected %s",
                         command->max_operands > 0 ? command->operands : "none");
    }
    return true;
}

bool invocation_parse(struct invocation *call, char *const *args, struct error *err)
{
    size_t count = 0;
    while (args[count]) {
        count++;
    }
    *call = (struct invocation){
        .operands = mem_zeroed(count + 1, sizeof(*call->operands)),
        .options = mem_zeroed(count + 1, sizeof(*call->options)),
    };
    gather_words(call, args);
    if (call->action == INVOCATION_VERSION) {
        return true;
    }
    if (!choose_command(call, err)) {
        return false;
    }
    if (call->action == INVOCATION_HELP ||
        (gather_options(call, args, err) && check_operands(call, err))) {
        return true;
    }
    if (!call->command) {
        return error_hint(err, "for the list of commands, run: lockstep --help");
    }
    error_record_context(err, "%s", call->command->name);
    return error_hint(err, "for its usage and an example, run: lockstep %s --help",
                      call->command->name);
}
