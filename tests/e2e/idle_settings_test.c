/* A setting that would do nothing is refused, or named by check. */
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <string.h>

TestSuite(idle_settings, .init = scene_enter, .fini = scene_leave);

static void make_source(void)
{
    scene_sql("source.db", "CREATE TABLE secrets (id integer PRIMARY KEY, ssn text);"
                           "CREATE TABLE payments (id integer PRIMARY KEY);"
                           "INSERT INTO secrets VALUES (1, 'x'); INSERT INTO payments VALUES (1)");
}

static struct outcome create(const char *setting)
{
    return LOCKSTEP("group", "create", "g", "--source", "source.db", "--target", "target.db",
                    setting);
}

Test(idle_settings, a_column_or_a_misspelt_table_is_refused_wherever_it_is_set)
{
    make_source();
    ASSERT_CONTAINS(create("ignore_tables=secrets.ssn").err, "names column ssn");
    scene_write("new.json",
                "{\"version\":1,\"groups\":{\"g\":{\"source\":\"source.db\","
                "\"target\":\"target.db\",\"settings\":{\"ignore_tables\":\"*.ssn\"}}}}");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "config", "import", "new.json", "--control", "other.db").err,
                    "names column ssn");
    cr_assert_eq(create("ignore_tables=later*").code, 0);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "config", "import", "new.json", "--dry-run").err, "ssn");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "g", "ignore_tables=secret").err,
                    "no table secret");

    LOCKSTEP_OK("modify", "g", "ignore_tables=secrets");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "q", "tables+=secrets").err, "in ignore_tables");
    LOCKSTEP_OK("load", "g");
    scene_sql("source.db", "DROP TABLE secrets");
    LOCKSTEP_OK("modify", "g", "ignore_tables=secrets,later*");
}

Test(idle_settings, a_list_is_added_to_and_taken_from)
{
    make_source();
    cr_assert_eq(create("ignore_tables=later*").code, 0);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    ASSERT_CONTAINS(LOCKSTEP_OK("modify", "g", "ignore_tables+=secrets,later*").out,
                    "ignore_tables=later*,secrets");
    LOCKSTEP_OK("load", "g");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "g", "ignore_tables+=secret").err, "no table");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "g", "ignore_tables-=payments").err, "is not in");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "g", "agents+=1").err, "not a list");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "q", "ignore_tables+=x*").err, "whole group");
    cr_assert_eq(
        scene_query_int("target.db", "SELECT count(*) FROM sqlite_schema WHERE name = 'secrets'"),
        0);

    LOCKSTEP_OK("modify", "g", "ignore_tables-=secrets", "ignore_tables-=later*");
    LOCKSTEP_OK("load", "g");
    cr_assert_eq(scene_query_int("target.db", "SELECT count(*) FROM secrets"), 1);
}

Test(idle_settings, load_refuses_what_was_set_while_the_source_was_away)
{
    scene_sql("source.db", "CREATE TABLE first (id integer PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--target", "target.db", "ignore_tables=secrets.ssn");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    make_source();
    LOCKSTEP_OK("modify", "g", "source=source.db");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "check", "g").out, "names column ssn");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "names column ssn");
}

Test(idle_settings, put_keeps_a_named_column_out_of_the_queues)
{
    LOCKSTEP_OK("group", "create", "g", "--target", "target.db", "ignore_tables=secrets.ssn");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    scene_write("in.jsonl", "{\"lsn\":1,\"changes\":[{\"op\":\"insert\",\"table\":\"secrets\","
                            "\"row\":{\"id\":1,\"ssn\":\"x\"}}]}\n");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", "g", "in.jsonl").err, "names column ssn");
    ASSERT_TEXT(report_status("queues.0.received_lsn"), "0");
}

Test(idle_settings, the_more_specific_glob_wins_and_a_tie_is_refused)
{
    make_source();
    cr_assert_eq(create("step_ms=5").code, 0);
    LOCKSTEP_OK("queue", "add", "rest", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("queue", "add", "pay", "--group", "g", "--tables", "pay*");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "rest", "tables+=*log").err, "more specific");
    LOCKSTEP_EXITS(2, "queue", "add", "logs", "--group", "g", "--tables", "*log");
    LOCKSTEP_OK("load", "g");
    ASSERT_CONTAINS(LOCKSTEP_OK("check", "g").out, "step_ms has no effect");

    /* One that was stored before ties were refused. */
    scene_sql("lockstep.db", "INSERT INTO routes VALUES ('rest', '*log')");
    LOCKSTEP_OK("modify", "g", "pause", "mode=step");
    LOCKSTEP_OK("modify", "rest", "tables-=*log");
    cr_assert_null(strstr(LOCKSTEP_OK("check", "g").out, "no effect"));
}
