/* status, wait and removal, for a group with a live source. */
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

TestSuite(source_admin, .init = scene_enter, .fini = scene_leave);

static const char leftovers[] = "SELECT (SELECT count(*) FROM pg_replication_slots),"
                                " (SELECT count(*) FROM pg_publication)";

static void create_group(const char *source)
{
    scene_sql(source, "CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE b (n integer);"
                      "INSERT INTO a VALUES (1)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", "standby.db");
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "qb", "--group", "g", "--tables", "b");
}

static void catch_up(void)
{
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    process_kill(run, SIGTERM);
}

static void follow_and_drop(const char *source)
{
    create_group(source);
    ASSERT_TEXT(report_status("source.load"), "due");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(5, "wait", "g", "--timeout", "0.05").err, "not loaded yet");
    catch_up();
    ASSERT_TEXT(scene_query("standby.db", "SELECT id FROM a"), "1");
    ASSERT_TEXT(report_status("source.load"), "null");

    scene_sql(source, "INSERT INTO b VALUES (2)");
    LOCKSTEP_EXITS(5, "wait", "g", "--timeout", "0.05");
    catch_up();
    ASSERT_TEXT(scene_query("standby.db", "SELECT n FROM b"), "2");
    LOCKSTEP_OK("check", "g");
    LOCKSTEP_OK("group", "drop", "g");
}

Test(source_admin, wait_follows_postgres_and_drop_leaves_nothing)
{
    const char *source = pg_server_url(pg_server_new(NULL), "postgres");
    follow_and_drop(source);
    ASSERT_TEXT(scene_query(source, leftovers), "0|0");
    ASSERT_TEXT(scene_query(source, "SELECT relreplident FROM pg_class WHERE relname = 'b'"), "d");
}

Test(source_admin, wait_follows_sqlite_and_drop_leaves_nothing)
{
    follow_and_drop("live.db");
    ASSERT_TEXT(
        scene_query("live.db",
                    "SELECT name FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*' ORDER BY 1"),
        "a\nb");
}

Test(source_admin, status_measures_the_slot_while_capture_is_down)
{
    struct pg_server *server = pg_server_new(NULL);
    const char *source = pg_server_url(server, "postgres");
    create_group(source);
    catch_up();
    ASSERT_TEXT(report_status("source.warning"), "null");
    LOCKSTEP_OK("modify", "g", "slot_warn_mb=2");
    scene_sql(source, "INSERT INTO b SELECT generate_series(1, 60000)");
    cr_assert(strtoll(report_status("source.held_bytes"), NULL, 10) > 2 << 20);
    ASSERT_CONTAINS(LOCKSTEP_OK("status", "--check").out, "over slot_warn_mb=2");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "status", "--check", "--max-lag", "60").err,
                    "no capture is running");

    pg_server_stop(server);
    ASSERT_CONTAINS(LOCKSTEP_OK("status").out, "when last seen");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "wait", "g").err, "--lsn");
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(strstr(LOCKSTEP("status", "--check").err, "is failing") != NULL);
    process_kill(capture, SIGTERM);
    pg_server_start(server);
    scene_sql(source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "status", "--check").err, "lost its slot");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "check", "g").out, "lockstep verify g --repair");
}

Test(source_admin, a_forced_drop_says_what_to_remove_by_hand)
{
    struct pg_server *server = pg_server_new(NULL);
    const char *source = pg_server_url(server, "postgres");
    create_group(source);
    catch_up();
    pg_server_stop(server);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "group", "drop", "g").err, "--force");
    LOCKSTEP_OK("queue", "show", "qa");
    const char *log = LOCKSTEP_OK("group", "drop", "g", "--force").err;
    ASSERT_CONTAINS(log, "run there: ");
    const char *steps = strstr(log, "run there: ") + strlen("run there: ");
    pg_server_start(server);
    ASSERT_TEXT(scene_query(source, leftovers), "1|1");
    scene_sql(source, scene_format("%.*s", (int)strcspn(steps, "\n"), steps));
    ASSERT_TEXT(scene_query(source, leftovers), "0|0");
}

static const char *slot_owners(const char *source)
{
    return scene_query(source,
                       "SELECT split_part(slot_name, '_', 2) FROM pg_replication_slots ORDER BY 1");
}

Test(source_admin, queue_remove_drops_its_slot_and_keeps_the_groups_place)
{
    const char *source = pg_server_url(pg_server_new(NULL), "postgres");
    create_group(source);
    catch_up();
    struct process *captures[] = {LOCKSTEP_START("capture", "qa"), LOCKSTEP_START("capture", "qb")};
    AWAIT(strcmp(slot_owners(source), "qa\nqb") == 0);
    process_kill(captures[0], SIGTERM);
    process_kill(captures[1], SIGTERM);
    LOCKSTEP_OK("queue", "remove", "qb", "--force");
    ASSERT_TEXT(slot_owners(source), "qa");
    LOCKSTEP_OK("queue", "remove", "qa", "--force");
    ASSERT_TEXT(slot_owners(source), "g");
}

Test(source_admin, a_stopped_queue_is_removed_while_run_is_up)
{
    create_group("live.db");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    scene_sql("standby.db", "DROP TABLE b");
    scene_sql("live.db", "INSERT INTO b VALUES (1)");
    AWAIT(report_status_is("queues.1.state", "stopped"));
    LOCKSTEP_EXITS(3, "queue", "remove", "qb");
    AWAIT(report_status_is("queues.1.running", "true"));
    LOCKSTEP_OK("queue", "remove", "qb", "--force");
    scene_sql("live.db", "INSERT INTO b VALUES (2); INSERT INTO a VALUES (2)");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    ASSERT_TEXT(scene_query("standby.db", "SELECT max(id) FROM a"), "2");
}

Test(source_admin, wait_names_the_command_that_a_refused_load_needs)
{
    create_group("live.db");
    catch_up();
    scene_sql("live.db", "CREATE TABLE c (n integer)");
    scene_sql("standby.db", "CREATE TABLE c (n integer); INSERT INTO c VALUES (1)");
    LOCKSTEP_OK("modify", "qb", "tables+=c");
    LOCKSTEP_EXITS(2, "load", "g");
    struct process *waiter = LOCKSTEP_START("wait", "g");
    AWAIT(strstr(process_err(waiter), "lockstep load g --tables c --truncate") != NULL);
}

Test(source_admin, a_target_replaced_after_the_load_is_not_consistent)
{
    create_group("live.db");
    LOCKSTEP_OK("load", "g");
    scene_sql("other.db", "CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE b (n integer)");
    LOCKSTEP_OK("modify", "g", "target=other.db");
    catch_up();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g", "--dry-run", "--json").out,
                    "lockstep verify g --repair");
    LOCKSTEP_OK("verify", "g", "--repair");
    catch_up();
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query("other.db", "SELECT id FROM a"), "1");
}

Test(source_admin, put_is_refused_where_capture_feeds)
{
    create_group("live.db");
    scene_write("in.jsonl", "{\"lsn\": 5}");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "put", "g", "in.jsonl").err, "source=none");
    LOCKSTEP_OK("modify", "g", "source=none");
    LOCKSTEP_OK("put", "g", "in.jsonl");
}
