/* Finds a command by its words, or says which one was probably meant. */
#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "cli/commands.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NAME = 32,
    MOST_TYPOS = 2
};

bool command_in_family(const struct command *command, const char *word)
{
    return text_starts_with(command->name, word) && command->name[strlen(word)] == ' ';
}

bool commands_have_family(const char *word)
{
    for (size_t i = 0; commands[i]; i++) {
        if (command_in_family(commands[i], word)) {
            return true;
        }
    }
    return false;
}

const struct command *commands_find(const char *first, const char *second)
{
    for (size_t i = 0; commands[i]; i++) {
        const char *space = strchr(commands[i]->name, ' ');
        if (space ? command_in_family(commands[i], first) && text_equal(space + 1, second)
                  : text_equal(commands[i]->name, first)) {
            return commands[i];
        }
    }
    return NULL;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Letters added, dropped, changed or swapped with a neighbour. Letter case is free. */
static size_t count_typos(const char *typed, const char *name)
{
    size_t rows = strlen(typed);
    size_t columns = strlen(name);
    if (rows > LONGEST_NAME || columns > LONGEST_NAME) {
        return SIZE_MAX;
    }
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t changed = tolower((unsigned char)typed[i - 1]) == name[j - 1] ? 0 : 1;
            cost[i][j] =
                least(cost[i - 1][j - 1] + changed, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1]) {
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost[rows][columns];
}

/* NULL if nothing is close. */
static const struct command *nearest(const char *first, const char *second)
{
    char *both = mem_format("%s %s", first, second ? second : "");
    const struct command *best = NULL;
    size_t best_typos = MOST_TYPOS + 1;
    for (size_t i = 0; commands[i]; i++) {
        const char *name = commands[i]->name;
        size_t typos = count_typos(strchr(name, ' ') ? both : first, name);
        if (typos < best_typos && typos <= strlen(name) / 2) {
            best = commands[i];
            best_typos = typos;
        }
    }
    free(both);
    return best;
}

static void hint_family(const char *family, struct error *err)
{
    struct buf names = {0};
    for (size_t i = 0; commands[i]; i++) {
        if (command_in_family(commands[i], family)) {
            buf_add_format(&names, "%s%s", names.size > 0 ? ", " : "", commands[i]->name);
        }
    }
    error_record_hint(err, "use one of: %s", buf_text(&names));
    buf_free(&names);
}

bool commands_unknown(const char *first, const char *second, struct error *err)
{
    bool is_family = commands_have_family(first);
    /* A misplaced word can be a URL with a password. */
    char *shown = url_redact(is_family && second ? second : first);
    if (!is_family) {
        error_record(err, ERROR_INPUT, "unknown command \"%s\"", shown);
    } else if (second) {
        error_record(err, ERROR_INPUT, "unknown command \"%s %s\"", first, shown);
    } else {
        error_record(err, ERROR_INPUT, "%s needs a second word", first);
    }
    free(shown);

    const struct command *meant = nearest(first, second);
    if (meant) {
        return error_hint(err, "did you mean: lockstep %s", meant->name);
    }
    if (is_family) {
        hint_family(first, err);
        return false;
    }
    return error_hint(err, "for the list of commands, run: lockstep --help");
}
