#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(usage, .init = scene_enter, .fini = scene_leave);

static void check_help(const char *name)
{
    const char *space = strchr(name, ' ');
    const char *first = scene_format("%.*s", (int)strcspn(name, " "), name);
    const char *second = space ? space + 1 : NULL;
    const char *help = LOCKSTEP_OK("help", first, second).out;
    ASSERT_CONTAINS(help, scene_format("Usage: lockstep %s ", name));
    const char *example = strstr(help, "\nExample:\n");
    cr_assert_not_null(example, "%s", name);
    ASSERT_CONTAINS(example, scene_format("lockstep %s", name));
    ASSERT_TEXT(LOCKSTEP_OK("-h", first, second).out, help);
}

Test(usage, every_command_has_help_with_an_example)
{
    const char *line = strstr(LOCKSTEP_OK("--help").out, "Commands:\n");
    cr_assert_not_null(line);
    int count = 0;
    for (line = strchr(line, '\n') + 1; *line == ' '; line = strchr(line, '\n') + 1) {
        if (line[2] != ' ') {
            check_help(scene_format("%.*s", (int)(strstr(line + 2, "  ") - line - 2), line + 2));
            count++;
        }
    }
    cr_assert_geq(count, 2);
    ASSERT_CONTAINS(LOCKSTEP_OK("--version").out, "lockstep 0.");
}

Test(usage, mistakes_exit_2_and_say_what_to_do)
{
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, NULL).err, "lockstep --help");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wiat").err, "did you mean: lockstep wait");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "queue", "ad").err, "did you mean: lockstep queue add");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "group").err, "group create");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wait").err, "lockstep wait --help");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wait", "a", "b").err, "too many");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wait", "a", "--json").err, "unknown option --json");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wait", "a", "--lsn").err, "needs a value");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wait", "a", "--lsn=1", "--lsn=2").err, "twice");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wait", "a", "--lsn", "x").err, "not an LSN");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wait", "a", "--timeout", "-1").err, "seconds");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "sql", "SELECT 1", "--json=no").err, "takes no value");
}

Test(usage, options_go_anywhere_and_beat_the_environment)
{
    scene_sql("target.db", "CREATE TABLE t (id)");
    LOCKSTEP_OK("group", "--control", "c.db", "create", "--target=target.db", "g");
    ASSERT_TEXT(LOCKSTEP_OK("--json", "--control=c.db", "sql", "--", "--x\nSELECT 1 a").out,
                "[{\"a\":1}]\n");
    cr_assert_eq(setenv("LOCKSTEP_CONTROL", "c.db", 1), 0);
    LOCKSTEP_OK("sql", "SELECT 1");
    LOCKSTEP_EXITS(2, "sql", "SELECT 1", "--control", "other.db");
}

Test(usage, a_result_that_cannot_be_written_is_a_failure)
{
    struct outcome outcome = process_wait(
        process_start(ARGV("sh", "-c", "exec \"$0\" --help >/dev/full", process_lockstep_path())));
    cr_assert_eq(outcome.code, 1);
    ASSERT_CONTAINS(outcome.err, "standard output");
}

Test(usage, a_missing_control_store_is_not_created)
{
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wait", "g").err, "lockstep group create");
    cr_assert_neq(access("lockstep.db", F_OK), 0);
}

static void check_refused_untouched(const char *file)
{
    const char *before = process_wait(process_start(ARGV("cksum", file))).out;
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "--control", file, "sql", "SELECT 1").err, file);
    LOCKSTEP_EXITS(2, "--control", file, "group", "create", "h", "--target", "target.db");
    ASSERT_TEXT(process_wait(process_start(ARGV("cksum", file))).out, before);
}

Test(usage, a_foreign_or_newer_control_store_is_refused_untouched)
{
    scene_sql("target.db", "CREATE TABLE t (id)");
    scene_write("notes.txt", "These are somebody's notes, and they are not a database at all.\n");
    check_refused_untouched("notes.txt");
    scene_sql("shop.db", "CREATE TABLE orders (id)");
    check_refused_untouched("shop.db");
    LOCKSTEP_OK("--control", "new.db", "group", "create", "g", "--target", "target.db");
    scene_sql("new.db", "UPDATE lockstep_format SET version = version + 1");
    check_refused_untouched("new.db");
}
