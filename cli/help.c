#include "cli/help.h"

#include "cli/commands.h"

#include <stdio.h>
#include <string.h>

enum {
    PAGE_WIDTH = 100,
    COMMAND_COLUMN = 17,
    OPTION_COLUMN = 24
};

/* Prints `text` from column `indent`, where the cursor is. Its own line breaks are kept, and a
 * line that is too long is broken at a space. */
static void print_wrapped(const char *text, int indent)
{
    size_t room = (size_t)(PAGE_WIDTH - indent);
    for (int margin = 0; *text; margin = indent) {
        size_t size = strcspn(text, "\n");
        const char *space = size > room ? memrchr(text, ' ', room + 1) : NULL;
        if (space) {
            size = (size_t)(space - text);
        }
        printf("%*s%.*s\n", size > 0 ? margin : 0, "", (int)size, text);
        text += text[size] ? size + 1 : size;
    }
}

/* Follows a label that took `used` columns with its description. */
static void print_beside(int used, int column, const char *text)
{
    if (used + 2 > column) {
        putchar('\n');
        used = 0;
    }
    printf("%*s", column - used, "");
    print_wrapped(text, column);
}

static void print_options(const struct command_option *options)
{
    for (; options && options->name; options++) {
        int used = printf("  --%s%s%s", options->name, options->value ? " " : "",
                          options->value ? options->value : "");
        print_beside(used, OPTION_COLUMN, options->help);
    }
}

/* Never wrapped, so that it can be pasted. */
static void print_example(const char *text)
{
    while (*text) {
        size_t size = strcspn(text, "\n");
        printf("  %.*s\n", (int)size, text);
        text += text[size] ? size + 1 : size;
    }
}

static void print_getting_started(void)
{
    print_example("lockstep group create bank --target standby.db\n"
                  "lockstep queue add accounts --group bank --tables accounts\n"
                  "lockstep queue add history --group bank --tables 'history*'\n"
                  "lockstep put bank changes.jsonl\n"
                  "lockstep run bank");
    puts("\nExit codes: 0 done; 1 failed; 2 bad usage or input; 3 not consistent;\n"
         "4 held by another process; 5 timed out.");
}

void help_print_overview(const char *family)
{
    printf("Usage: lockstep %s%sCOMMAND [ARGUMENTS] [OPTIONS]\n\n", family ? family : "",
           family ? " " : "");
    if (!family) {
        puts("Replicates a database over several queues, and fails over to one consistent "
             "point.\n");
    }
    puts("Commands:");
    for (size_t i = 0; commands[i]; i++) {
        if (!family || command_in_family(commands[i], family)) {
            print_beside(printf("  %s", commands[i]->name), COMMAND_COLUMN, commands[i]->summary);
        }
    }
    puts("\nOptions:");
    print_options(commands_common_options);
    puts("\nExample:");
    if (!family) {
        print_getting_started();
    }
    for (size_t i = 0; family && commands[i]; i++) {
        if (command_in_family(commands[i], family)) {
            print_example(commands[i]->example);
        }
    }
    puts("\nFor more on one command, run: lockstep help COMMAND");
}

void help_print_command(const struct command *command)
{
    bool has_operands = command->operands && *command->operands;
    printf("Usage: lockstep %s%s%s [OPTIONS]\n\n", command->name, has_operands ? " " : "",
           has_operands ? command->operands : "");
    print_wrapped(command->summary, 0);
    if (command->details) {
        putchar('\n');
        print_wrapped(command->details, 0);
    }
    puts("\nOptions:");
    print_options(command->options);
    print_options(commands_common_options);
    puts("\nExample:");
    print_example(command->example);
}
