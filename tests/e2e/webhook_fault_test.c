/* A webhook's receiver ends up with every change once, whatever happens to the sender. */
#include "tests/support/disk.h"
#include "tests/support/pg_server.h"
#include "tests/support/webhook_server.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

TestSuite(webhook_fault, .init = scene_enter, .fini = scene_leave);

#define COUNT_CHANGES "SELECT count(*), count(DISTINCT change) FROM changes"

static void create(const char *url)
{
    LOCKSTEP_OK("group", "create", "g", "--target", url);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
}

/* One transaction of `rows` rows, in lines of one. */
static void put(int lsn, int rows)
{
    struct buf text = {0};
    for (int i = 0; i < rows; i++) {
        buf_add_format(&text,
                       "{\"more\":true,\"changes\":[{\"op\":\"insert\",\"table\":\"a\","
                       "\"row\":{\"id\":%d,\"n\":%d,\"text\":\"%01000d\"}}]}\n",
                       lsn, i, 0);
    }
    buf_add_format(&text, "{\"lsn\":%d}\n", lsn);
    scene_write("input", buf_text(&text));
    buf_free(&text);
    LOCKSTEP_OK("put", "g", "input");
}

Test(webhook_fault, kills_at_every_crash_point_with_repeats_batched_anew)
{
    create(webhook_server_start("http"));
    scene_write("crashes", "");
    int count = 0;
    for (int code = -1; code != 0;) {
        put(++count, 1);
        setenv("TEST_CRASH_LOG", scene_path("crashes"), 1);
        code = LOCKSTEP("apply", "q", "--once").code;
        unsetenv("TEST_CRASH_LOG");
        cr_assert(code == 0 || code == 128 + SIGKILL);
    }
    ASSERT_CONTAINS(scene_read("crashes"), "webhook.noted\nwebhook.answered\nreceiver.committed\n");
    ASSERT_TEXT(scene_query("received.db", COUNT_CHANGES), scene_format("%d|%d", count, count));
    ASSERT_CONTAINS(strchr(scene_read("bodies.jsonl"), '\n'), "{\"lsn\":1,");

    /* Its namesake starts again from LSN 1, and is not taken for a repeat. */
    LOCKSTEP_OK("group", "drop", "g", "--force");
    create(webhook_server_start("http"));
    put(1, 1);
    LOCKSTEP_OK("apply", "q", "--once");
    ASSERT_TEXT(scene_query("received.db", "SELECT count(*) FROM changes WHERE lsn = 1"), "2");
}

Test(webhook_fault, a_full_disk_at_each_write_and_a_huge_transaction)
{
    disk_attach("state");
    create(scene_format("%s&state_dir=%s", webhook_server_start("http"), scene_path("state")));
    int count = 0;
    for (bool struck = true; struck;) {
        put(++count, 1);
        LOCKSTEP_OK("apply", "q", "--once");
        put(++count, 1);
        disk_arm(DISK_FULL, DISK_WRITE, count / 2 - 1, 1);
        int code = LOCKSTEP("apply", "q", "--once").code;
        struck = disk_disarm();
        cr_assert(code == 0 || struck);
    }
    ASSERT_TEXT(scene_query("received.db", COUNT_CHANGES), scene_format("%d|%d", count, count));

    put(1000, 6000);
    int before = webhook_server_requests();
    struct process *cramped =
        process_start(ARGV("prlimit", "--fsize=3000000", process_lockstep_path(), "apply", "q",
                           "--once", "--timeout", "0"));
    ASSERT_CONTAINS(process_wait(cramped).err, "spool-");
    cr_assert_eq(webhook_server_requests(), before);
    LOCKSTEP_OK("modify", "g", "resume");
    webhook_server_plan("lose\n");
    LOCKSTEP_OK("apply", "q", "--once");
    cr_assert_eq(webhook_server_requests(), before + 2);
    ASSERT_TEXT(scene_query("received.db", COUNT_CHANGES " WHERE lsn = 1000"), "6000|6000");
}

Test(webhook_fault, the_first_load_and_a_schema_change_survive_lost_answers)
{
    const char *source = pg_server_url(pg_server_new(NULL), "source");
    scene_sql(source, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);"
                      "INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target",
                webhook_server_start("http"), "mode=received", "commit_order=any");
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", "b");
    webhook_server_plan("lose\nlose\n");
    LOCKSTEP_START("run", "g");
    AWAIT(scene_query_int("received.db", "SELECT count(*) FROM changes") == 3);
    LOCKSTEP_OK("wait", "g");
    webhook_server_plan("lose\ntake\nlose\n");
    scene_sql(source, "ALTER TABLE a ADD n int");
    scene_sql(source, "INSERT INTO a VALUES (3, 3); INSERT INTO b VALUES (2)");
    LOCKSTEP_OK("wait", "g");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query("received.db", "SELECT json_extract(change, '$.op') AS op, count(*)"
                                           " FROM changes GROUP BY op ORDER BY op"),
                "ddl|1\ninsert|5");
}

Test(webhook_fault, a_control_store_on_a_server_needs_a_folder_named_for_progress)
{
    const char *url = webhook_server_start("http");
    cr_assert(setenv("LOCKSTEP_CONTROL", pg_server_url(pg_server_new(NULL), "control"), 1) == 0);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "group", "create", "g", "--target", url).err, "state_dir");
    LOCKSTEP_OK("group", "create", "g", "--target",
                scene_format("%s&state_dir=%s", url, scene_path("state")));
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*", "--store",
                scene_path("q.db"));
    put(1, 2);
    webhook_server_plan("lose\n");
    LOCKSTEP_OK("apply", "q", "--once");
    put(2, 1);
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query("received.db", COUNT_CHANGES), "3|3");
}

Test(webhook_fault, the_guide_works_as_it_is_written)
{
    const char *start = strstr(scene_read(scene_source("docs/guides/webhook.md")), "```sh\n");
    cr_assert_not_null(start);
    start += strlen("```sh\n");
    const char *script = scene_format("%.*s", (int)(strstr(start, "```") - start), start);
    const char *prelude = "ln -s \"$0\" lockstep; ln -s \"$1\" .; PATH=$PWD:$PATH; eval \"$2\"";
    struct process *shell =
        process_start(ARGV("bash", "-ec", prelude, process_lockstep_path(),
                           scene_source("docs/guides/webhook_receiver.py"), script));
    ASSERT_CONTAINS(process_expect(process_wait(shell), 0, __FILE__, __LINE__).out,
                    "100|{\"op\": \"insert\", \"table\": \"orders\", \"row\": {\"id\": 1}}");
}
