/* Runs the shell blocks of docs/tutorial.md in one shell. Each must print the text block that
 * follows it, or nothing if none does. */
#include "base/mem.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHELL_BLOCK "\n```sh\n"
#define OUTPUT_BLOCK "\n```text\n"
#define TIMESTAMP "[0-9-]{10}T[0-9:.]+Z"

enum {
    STATUS_TRIES = 300
};

static void arrange(void)
{
    scene_enter();
    cr_assert_eq(symlink(process_lockstep_path(), "lockstep"), 0);
    setenv("PATH", scene_format("%s:%s", scene_path("."), getenv("PATH")), 1);
}

TestSuite(tutorial, .init = arrange, .fini = scene_leave);

/* The first match of a regular expression, or NULL. */
static const char *find(const char *text, const char *pattern, int *size)
{
    regex_t regex;
    regmatch_t match = {0};
    cr_assert_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE), 0);
    bool found = regexec(&regex, text, 1, &match, 0) == 0;
    regfree(&regex);
    *size = match.rm_eo - match.rm_so;
    return found ? text + match.rm_so : NULL;
}

static const char *replace(const char *text, const char *pattern, const char *with)
{
    const char *done = "";
    int size = 0;
    for (const char *at; (at = find(text, pattern, &size)) != NULL; text = at + size) {
        done = scene_format("%s%.*s%s", done, (int)(at - text), text, with);
    }
    return scene_format("%s%s", done, text);
}

/* Takes out what differs from run to run. LSNs are numbered as they appear, so that those which are
 * equal on the page must be equal in the run. */
static const char *normalize(const char *text)
{
    static const char *const rules[][2] = {
        {"^" TIMESTAMP " info: .*\n", ""},
        {TIMESTAMP, "TIME"},
        {"[0-9.]+ (ms|s)\\b", "DURATION"},
        {"[0-9.]+ (bytes?|kB|MB)\\b", "SIZE"},
        {" +", " "},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        text = replace(text, rules[i][0], rules[i][1]);
    }
    int size = 0;
    int count = 0;
    for (const char *lsn; (lsn = find(text, "[0-9]{7,}", &size)) != NULL;) {
        text = replace(text, scene_format("\\b%.*s\\b", size, lsn), scene_format("#%d", ++count));
    }
    return text;
}

/* The lines of the block that opens at `fence`. */
static const char *block_at(const char *fence)
{
    const char *start = strchr(fence + 1, '\n') + 1;
    const char *end = strstr(start, "```");
    cr_assert_not_null(end);
    return scene_format("%.*s", (int)(end - start), start);
}

static const char *run(struct process *shell, const char *script)
{
    (void)unlink("ended");
    process_send(shell, scene_format("{\n%s} </dev/null >printed 2>&1; : >ended\n", script));
    AWAIT(access("ended", F_OK) == 0 || !process_running(shell));
    cr_assert(process_running(shell), "%sfailed with:\n%s", script, scene_read("printed"));
    return scene_read("printed");
}

/* `status` only looks, so it is repeated until the processes have got to where the page has them.
 */
static void check_block(struct process *shell, const char *script, const char *shown)
{
    int tries = strcmp(script, "lockstep status bank\n") == 0 ? STATUS_TRIES : 1;
    const char *expected = normalize(shown);
    const char *printed = NULL;
    AWAIT(strcmp(normalize(printed = run(shell, script)), expected) == 0 || --tries == 0);
    cr_assert_str_eq(normalize(printed), expected, "%sprinted:\n%sbut the page shows:\n%s", script,
                     printed, shown);
}

Test(tutorial, every_block_prints_what_the_page_shows)
{
    struct process *shell = process_start(ARGV("bash", "-e"));
    const char *block = strstr(scene_read(scene_source("docs/tutorial.md")), SHELL_BLOCK);
    while (block != NULL) {
        const char *next = strstr(block + 1, SHELL_BLOCK);
        const char *output = strstr(block, OUTPUT_BLOCK);
        bool has_output = output != NULL && (next == NULL || output < next);
        check_block(shell, block_at(block), has_output ? block_at(output) : "");
        block = next;
    }
    ASSERT_TEXT(run(shell, "jobs -r\n"), "");
    ASSERT_TEXT(scene_query("standby.db", "SELECT amount FROM deposits ORDER BY id"), "100\n20");
}

Test(tutorial, the_output_in_the_readme_is_taken_from_it)
{
    const char *tutorial = scene_read(scene_source("docs/tutorial.md"));
    const char *block = strstr(scene_read(scene_source("README.md")), "\n```console\n");
    cr_assert_not_null(block);
    const char *rest = block_at(block);
    int size = 0;
    for (const char *line; (line = find(rest, "^.+$", &size)) != NULL; rest = line + size) {
        int prompt = line[0] == '$' ? 2 : 0;
        ASSERT_CONTAINS(tutorial, scene_format("\n%.*s\n", size - prompt, line + prompt));
    }
}
