/* The man page, made from the commands' declarations. The build installs what this prints. */
#include "base/buf.h"
#include "cli/commands.h"

#include <stdio.h>

/* Ends the line. No character of `text` is left with a meaning to roff. */
static void print_text(const char *text, bool filled)
{
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == '\n') && *at == '.') {
            fputs("\\&", stdout);
        }
        const char *escape = *at == '\\'   ? "\\e"
                             : *at == '-'  ? "\\-"
                             : *at == '\'' ? "\\(aq"
                             : *at == '`'  ? "\\(ga"
                                           : NULL;
        if (escape) {
            fputs(escape, stdout);
        } else if (*at == '\n' && filled && at[1] == '\n') {
            fputs("\n.PP", stdout);
        } else {
            putchar(*at);
        }
        /* After a full stop, the author's line break starts an entry of a list. */
        if (filled && *at == '\n' && at > text && at[-1] == '.' && at[1] != '\n') {
            puts(".br");
        }
    }
    putchar('\n');
}

static void print_options(const struct command_option *option)
{
    for (; option && option->name; option++) {
        fputs(".TP\n.B \\-\\-", stdout);
        if (option->value) {
            struct buf label = {0};
            buf_add_format(&label, "%s %s", option->name, option->value);
            print_text(buf_text(&label), false);
            buf_free(&label);
        } else {
            print_text(option->name, false);
        }
        print_text(option->help, true);
    }
}

static void print_command(const struct command *command)
{
    printf(".SS lockstep %s ", command->name);
    print_text(command->operands ? command->operands : "", false);
    print_text(command->summary, true);
    if (command->details) {
        puts(".PP");
        print_text(command->details, true);
    }
    print_options(command->options);
    puts(".PP\nExample:\n.RS");
    print_text(command->example, false);
    puts(".RE");
}

static bool run(struct invocation *call, struct error *err)
{
    (void)call;
    (void)err;
    puts(".TH LOCKSTEP 1 \"\" \"lockstep " LOCKSTEP_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\nlockstep \\- replicate a database, and fail over to one consistent point\n"
         ".SH SYNOPSIS\n.B lockstep\nCOMMAND [ARGUMENTS] [OPTIONS]\n"
         ".SH DESCRIPTION\nLockstep replicates a PostgreSQL or SQLite database over several "
         "queues. After a disaster it leaves the standby as the source was at one commit.\n"
         "It also reads Debezium's topics, and delivers transactions as files or to a webhook.\n"
         "NAME is a group or a queue.\n.SH OPTIONS\nEvery command takes these.");
    print_options(commands_common_options);
    puts(".SH COMMANDS");
    for (size_t i = 0; commands[i]; i++) {
        print_command(commands[i]);
    }
    puts(".SH EXIT STATUS\n0 done; 1 failed; 2 bad usage or input; 3 not consistent; "
         "4 held by another process; 5 timed out.\n"
         ".SH SEE ALSO\nThe full manual is in share/doc/lockstep, under the installation prefix.");
    return true;
}

const struct command command_manual = {
    .name = "manual",
    .operands = "",
    .summary = "Print the man page, as roff",
    .example = "lockstep manual | man -l -",
    .run = run,
};
