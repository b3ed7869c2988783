/* Completion scripts for three shells, made from the commands' declarations. */
#include "base/text.h"
#include "cli/commands.h"
#include "coordinator/rules/settings.h"

#include <stdio.h>
#include <string.h>

/* Names come from a file that others may write. So they are matched against the alphabet of names
 * and never reach compgen -W, which would expand them. */
static const char bash_functions[] =
    "_lockstep_names() {\n"
    "    local row\n"
    "    while IFS= read -r row; do\n"
    "        [[ $row =~ :\\ ?\\\"([A-Za-z0-9_.-]+)\\\"\\} ]] && words+=(\"${BASH_REMATCH[1]}\")\n"
    "    done < <(\"${typed[0]/#\\~/$HOME}\" sql --json \"${control[@]}\" \"$1\" 2>/dev/null)\n"
    "}\n"
    "_lockstep() {\n"
    "    local typed=() words=() control=() options=() changes=() operands=() word i\n"
    "    local command='' valued='' pending='' count=0 line=${COMP_LINE:0:COMP_POINT} kind\n"
    "    read -ra typed <<<\"$line\"\n"
    "    [[ $line == *' ' ]] && typed+=('')\n"
    "    local current=${typed[-1]}\n"
    "    COMPREPLY=()\n"
    "    _lockstep_declare ''\n"
    "    for ((i = 1; i < ${#typed[@]} - 1; i++)); do\n"
    "        word=${typed[i]}\n"
    "        if [[ $pending ]]; then\n"
    "            [[ $pending == --control ]] && control=(--control \"${word/#\\~/$HOME}\")\n"
    "            pending=\n"
    "        elif [[ $word == -- ]]; then return\n"
    "        elif [[ $word == --control=* ]]; then control=(\"$word\")\n"
    "        elif [[ $valued == *\" $word \"* ]]; then pending=$word\n"
    "        elif [[ $word == -* || $command$word == help ]]; then continue\n"
    "        elif ((${#words[@]})); then\n"
    "            command+=${command:+ }$word\n"
    "            _lockstep_declare \"$command\"\n"
    "        else count=$((count + 1))\n"
    "        fi\n"
    "    done\n"
    "    kind=${operands[count]-}\n"
    "    [[ $pending ]] && words=() kind=$pending\n"
    "    [[ ! $pending && $current == -* ]] && words=(\"${options[@]}\") kind=option\n"
    "    [[ $command$count == 'group create0' || $command$count == 'queue add0' ]] &&\n"
    "        [[ $kind != --* ]] && kind=new\n"
    "    case $kind in\n"
    "    GROUP | --group) _lockstep_names 'SELECT mcgname FROM mcgparms' ;;\n"
    "    QUEUE | --without) _lockstep_names 'SELECT recvq FROM recvqueues' ;;\n"
    "    NAME) _lockstep_names 'SELECT mcgname FROM mcgparms UNION "
    "SELECT recvq FROM recvqueues' ;;\n"
    "    SHELL) words=(bash zsh fish) ;;\n"
    "    --log-format) words=(text json) ;;\n"
    "    '' | *...) ((count)) && words+=(\"${changes[@]}\") ;;\n"
    "    esac\n"
    "    [[ $current == *=* ]] && return\n"
    "    for word in \"${words[@]}\"; do\n"
    "        [[ $word == \"$current\"* ]] && COMPREPLY+=(\"$word\")\n"
    "    done\n"
    "    [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null\n"
    "    return 0\n"
    "}\n"
    "complete -o default -F _lockstep lockstep";

static int first_word_size(const struct command *command)
{
    return (int)strcspn(command->name, " ");
}

/* The commands of one family are neighbours in the table. */
static bool starts_family(size_t index)
{
    size_t size = (size_t)first_word_size(commands[index]);
    return index == 0 || strncmp(commands[index - 1]->name, commands[index]->name, size + 1) != 0;
}

static void print_option_names(const struct command_option *option, bool valued_only)
{
    for (; option && option->name; option++) {
        if (option->value || !valued_only) {
            printf(" --%s", option->name);
        }
    }
}

/* The help of modify has a line for each kind of change: "pause, resume: ...", "target=URL: ...".
 */
static void print_verbs(const char *details)
{
    for (const char *at = strchr(details, '\n'); at; at = strchr(at, '\n')) {
        at++;
        while (*at >= 'a' && *at <= 'z') {
            size_t size = strcspn(at, "=,:\n");
            printf(" %.*s", (int)size + (at[size] == '='), at);
            at += strcspn(at, " \n");
            if (at[-1] != ',' || *at != ' ') {
                break;
            }
            at++;
        }
    }
}

/* The arms of a case statement, which bash and zsh both read. Each sets `words` to what continues
 * a command's name, or describes a whole command. */
static void print_declarations(void)
{
    fputs("_lockstep_declare() {\n    words=()\n    case $1 in\n    '') options=(", stdout);
    print_option_names(commands_common_options, false);
    fputs(" ) valued='", stdout);
    print_option_names(commands_common_options, true);
    fputs(" ' words=(help", stdout);
    for (size_t i = 0; commands[i]; i++) {
        if (starts_family(i)) {
            printf(" %.*s", first_word_size(commands[i]), commands[i]->name);
        }
    }
    puts(") ;;");
    for (size_t i = 0; commands[i]; i++) {
        const struct command *command = commands[i];
        int size = first_word_size(command);
        if (command->name[size] && starts_family(i)) {
            printf("    %.*s) words=(", size, command->name);
            for (size_t j = i; commands[j] && (j == i || !starts_family(j)); j++) {
                fputs(commands[j]->name + size, stdout);
            }
            puts(" ) ;;");
        }
        printf("    '%s') options+=(", command->name);
        print_option_names(command->options, false);
        fputs(" ) valued+='", stdout);
        print_option_names(command->options, true);
        fputs(" ' operands=(", stdout);
        const char *operands = command->operands ? command->operands : "";
        for (const char *at = operands; *at; at++) {
            if (*at != '[' && *at != ']') {
                putchar(*at);
            }
        }
        fputs(") changes=(", stdout);
        bool verbs = strstr(operands, "CHANGE") != NULL;
        for (size_t key = 0; (verbs || strstr(operands, "KEY=")) && settings_key(key); key++) {
            printf(" %s=", settings_key(key));
        }
        if (verbs) {
            print_verbs(command->details);
        }
        puts(") ;;");
    }
    puts("    esac\n}");
}

static void print_bash(void)
{
    print_declarations();
    puts(bash_functions);
}

static void print_zsh(void)
{
    puts("#compdef lockstep");
    print_declarations();
    /* `words` and `options` are special to zsh; -h makes ordinary locals of them. */
    puts("_lockstep_offer() {\n"
         "    local -ah words options\n"
         "    local -a operands changes\n"
         "    local command='' valued='' word previous=''\n"
         "    _lockstep_declare ''\n"
         "    for word in \"$@\"; do\n"
         "        if (($#words)) && [[ $word != (-*|help) && $valued != *\" $previous \"* ||\n"
         "            $word != (-*|help) && -z $previous ]]; then\n"
         "            command+=${command:+ }$word\n"
         "            _lockstep_declare \"$command\"\n"
         "        fi\n"
         "        previous=$word\n"
         "    done\n"
         "    if [[ $PREFIX == -* ]]; then offer=($options); else offer=($words); fi\n"
         "}\n"
         "_lockstep() {\n"
         "    local -a offer\n"
         "    _lockstep_offer ${words[2,CURRENT-1]}\n"
         "    compadd -a offer || _files\n"
         "}\n"
         "if [[ $funcstack[1] == _lockstep ]]; then _lockstep; "
         "else compdef _lockstep lockstep; fi");
}

static void print_fish_description(const char *text)
{
    fputs(" -d '", stdout);
    for (; *text; text++) {
        if (*text == '\'' || *text == '\\') {
            putchar('\\');
        }
        putchar(*text == '\n' ? ' ' : *text);
    }
    puts("'");
}

static void print_fish_options(const struct command *command, const struct command_option *option)
{
    for (; option && option->name; option++) {
        fputs("complete -c lockstep", stdout);
        for (const char *word = command ? command->name : ""; *word; word += *word == ' ') {
            int size = (int)strcspn(word, " ");
            printf("%s__fish_seen_subcommand_from %.*s%s", word == command->name ? " -n '" : "",
                   size, word, word[size] ? "; and " : "'");
            word += size;
        }
        printf(" -l %s%s", option->name, option->value ? " -r" : "");
        print_fish_description(option->help);
    }
}

static void print_fish(void)
{
    print_fish_options(NULL, commands_common_options);
    for (size_t i = 0; commands[i]; i++) {
        const char *name = commands[i]->name;
        int size = first_word_size(commands[i]);
        if (name[size] && starts_family(i)) {
            printf("complete -c lockstep -f -n __fish_use_subcommand -a %.*s\n", size, name);
        }
        if (name[size]) {
            printf("complete -c lockstep -f -n 'test (commandline -opc)[-1] = %.*s' -a%s", size,
                   name, name + size);
        } else {
            printf("complete -c lockstep -f -n __fish_use_subcommand -a %s", name);
        }
        print_fish_description(commands[i]->summary);
        print_fish_options(commands[i], commands[i]->options);
    }
}

static bool run(struct invocation *call, struct error *err)
{
    const char *shell = invocation_operand(call, 0);
    if (text_equal(shell, "bash")) {
        print_bash();
    } else if (text_equal(shell, "zsh")) {
        print_zsh();
    } else if (text_equal(shell, "fish")) {
        print_fish();
    } else {
        error_record(err, ERROR_INPUT, "there is no completion for the shell \"%s\"", shell);
        return error_hint(err, "write bash, zsh or fish");
    }
    return true;
}

const struct command command_completion = {
    .name = "completion",
    .operands = "SHELL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print the completion script for bash, zsh or fish",
    .example = "lockstep completion bash >~/.local/share/bash-completion/completions/lockstep",
    .run = run,
};
