/* Conflicts and errors at the target: the three policies, exceptions, stopping and resuming. */
#include "tests/support/bank.h"
#include "tests/support/report.h"

/* The row of LSN 2 is there already, and the row of LSN 4 is not. */
static void set_up(void)
{
    scene_enter();
    scene_sql("target.db", "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);"
                           "INSERT INTO t VALUES (2, 'theirs')");
    LOCKSTEP_OK("group", "create", "g", "--target", "target.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    scene_write("in.jsonl",
                "{\"lsn\":1,\"changes\":[{\"op\":\"insert\",\"table\":\"t\",\"row\":{\"id\":1}}]}\n"
                "{\"lsn\":2,\"changes\":[{\"op\":\"insert\",\"table\":\"t\",\"row\":{\"id\":20}},"
                "{\"op\":\"insert\",\"table\":\"t\",\"row\":{\"id\":2,\"v\":\"ours\"}}]}\n"
                "{\"lsn\":3,\"changes\":[{\"op\":\"insert\",\"table\":\"t\",\"row\":{\"id\":3}}]}\n"
                "{\"lsn\":4,\"changes\":[{\"op\":\"update\",\"table\":\"t\",\"key\":{\"id\":4},"
                "\"row\":{\"v\":\"new\"}}]}\n");
    LOCKSTEP_OK("put", "g", "in.jsonl");
}

TestSuite(conflict, .init = set_up, .fini = scene_leave);

static const char *rows(void)
{
    return scene_query("target.db", "SELECT id, v FROM t ORDER BY id");
}

static const char *exceptions(void)
{
    return scene_query("lockstep.db", "SELECT lsn, change_number, table_name, reason, is_applied"
                                      " FROM exceptions ORDER BY 1, 2, 4");
}

Test(conflict, stop_commits_what_came_before_and_none_of_the_culprit)
{
    for (int run = 0; run < 2; run++) {
        const char *said = LOCKSTEP_EXITS(1, "apply", "q", "--once").err;
        ASSERT_CONTAINS(said, "queue q stopped at LSN 2");
        ASSERT_CONTAINS(said, "lockstep modify q resume");
        ASSERT_TEXT(rows(), "1|NULL\n2|theirs");
        ASSERT_TEXT(exceptions(), "2|2|t|duplicate|0");
    }
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT change ->> '$.row.v' FROM exceptions"), "ours");
}

Test(conflict, a_stopped_queue_keeps_publishing_and_goes_on_after_resume)
{
    LOCKSTEP_START("apply", "q");
    bank_await("q", "stopped = 1 AND applied_lsn = 1");
    scene_write("beat.jsonl", "{\"lsn\":9}\n");
    LOCKSTEP_OK("put", "g", "beat.jsonl");
    bank_await("q", "max_cmt_lsn = 9 AND applied_lsn = 1");

    scene_sql("target.db", "UPDATE t SET id = 4 WHERE id = 2");
    LOCKSTEP_OK("modify", "q", "resume");
    LOCKSTEP_OK("wait", "q");
    ASSERT_TEXT(rows(), "1|NULL\n2|ours\n3|NULL\n4|new\n20|NULL");
    ASSERT_TEXT(report_status("recoverable"), "true");
}

Test(conflict, an_exception_that_stopped_the_queue_says_how_that_ended)
{
    const char *query = "SELECT lsn, is_applied, resolution FROM exceptions"
                        " WHERE reason <> 'skipped' ORDER BY 1";
    LOCKSTEP_EXITS(1, "apply", "q", "--once");
    ASSERT_TEXT(scene_query("lockstep.db", query), "2|0|open");
    scene_sql("target.db", "DELETE FROM t WHERE id = 2");
    LOCKSTEP_OK("modify", "q", "resume");
    LOCKSTEP_EXITS(1, "apply", "q", "--once");
    ASSERT_TEXT(scene_query("lockstep.db", query), "2|1|resolved\n4|0|open");
    LOCKSTEP_OK("modify", "q", "skiptrans=4", "resume");
    LOCKSTEP_OK("apply", "q", "--once");
    ASSERT_TEXT(scene_query("lockstep.db", query), "2|1|resolved\n4|0|skipped");
}

Test(conflict, force_makes_the_source_win_and_stays_recoverable)
{
    LOCKSTEP_OK("modify", "g", "conflict=force");
    LOCKSTEP_OK("apply", "q", "--once");
    ASSERT_TEXT(rows(), "1|NULL\n2|ours\n3|NULL\n4|new\n20|NULL");
    ASSERT_TEXT(exceptions(), "2|2|t|duplicate|1\n4|1|t|missing|1");
    LOCKSTEP_OK("failover", "g");
}

Test(conflict, ignore_leaves_the_target_and_diverges)
{
    LOCKSTEP_OK("modify", "g", "conflict=ignore");
    LOCKSTEP_OK("apply", "q", "--once");
    ASSERT_TEXT(rows(), "1|NULL\n2|theirs\n3|NULL\n20|NULL");
    ASSERT_TEXT(exceptions(), "2|2|t|duplicate|0\n4|1|t|missing|0");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g").err, "a conflict was ignored at LSN 2");
}

Test(conflict, skiptrans_leaves_out_the_whole_transaction_and_records_it)
{
    LOCKSTEP_OK("modify", "q", "skiptrans=2");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "apply", "q", "--once").err, "stopped at LSN 4");
    ASSERT_TEXT(rows(), "1|NULL\n2|theirs\n3|NULL");
    ASSERT_TEXT(exceptions(), "2|1|t|skipped|0\n2|2|t|skipped|0\n4|1|t|missing|0");
    ASSERT_TEXT(report_status("recoverable"), "false");
}

Test(conflict, a_missing_table_or_column_stops_whatever_the_policy)
{
    LOCKSTEP_OK("modify", "g", "conflict=force");
    scene_sql("target.db", "DROP TABLE t");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "apply", "q", "--once").err, "stopped at LSN 1");

    scene_sql("target.db", "CREATE TABLE t (id INTEGER PRIMARY KEY)");
    LOCKSTEP_OK("modify", "q", "resume");
    const char *said = LOCKSTEP_EXITS(1, "apply", "q", "--once").err;
    ASSERT_CONTAINS(said, "stopped at LSN 2");
    ASSERT_CONTAINS(said, "if it is new, add it");
    ASSERT_TEXT(scene_query("target.db", "SELECT id FROM t"), "1");

    scene_sql("target.db", "ALTER TABLE t ADD COLUMN v TEXT");
    LOCKSTEP_OK("modify", "q", "resume");
    LOCKSTEP_OK("apply", "q", "--once");
    ASSERT_TEXT(rows(), "1|NULL\n2|ours\n3|NULL\n4|new\n20|NULL");
}
