/* A SQLite file is replicated while this process, as its application, writes to it. */
#include "tests/support/churn.h"
#include "tests/support/pg_server.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define APP "app.db"
#define COPY "copy.db"
#define SCHEMA "SELECT type, name, sql FROM sqlite_schema ORDER BY name"
#define BALANCE "SELECT (SELECT total(n) FROM left_side) + (SELECT total(n) FROM right_side) = 0"

TestSuite(sqlite_source, .init = scene_enter, .fini = scene_leave);

static void create_churn_group(uint64_t seed)
{
    scene_seed(seed);
    churn_create(APP);
    churn_add_triggers(APP);
    churn_create(COPY);
    churn_run(APP, 50);
    LOCKSTEP_OK("group", "create", "g", "--source", APP, "--target", COPY);
    LOCKSTEP_OK("queue", "add", "left", "--group", "g", "--tables", "left_side,twins,tree");
    LOCKSTEP_OK("queue", "add", "right", "--group", "g", "--tables", "*");
}

static void create_simple_group(const char *target)
{
    LOCKSTEP_OK("group", "create", "g", "--source", APP, "--target", target);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
}

static void catch_up(void)
{
    LOCKSTEP_OK("wait", "g", "--timeout", "40");
}

static void churn_while_running(struct process *process)
{
    while (process_running(process)) {
        churn_run(APP, 3);
    }
    process_expect(process_wait(process), 0, __FILE__, __LINE__);
}

static int64_t log_entries(void)
{
    const char *log = scene_query(APP, "SELECT name FROM sqlite_schema WHERE name GLOB '*_log'");
    return scene_query_int(APP, scene_format("SELECT count(*) FROM %s", log));
}

static int64_t published(const char *queue)
{
    return scene_query_int(
        "lockstep.db", scene_format("SELECT max_cmt_lsn FROM mcgsync WHERE recvq = '%s'", queue));
}

static int64_t published_after_churn(const char *queue)
{
    churn_run(APP, 5);
    return published(queue);
}

/* Writes until a queue has received something more. */
static void churn_until_received(const char *queue)
{
    int64_t before = published(queue);
    AWAIT(published_after_churn(queue) > before);
}

Test(sqlite_source, load_and_kills_under_writes_end_equal_and_drop_leaves_nothing)
{
    create_churn_group(11);
    const char *schema = scene_query(APP, SCHEMA);
    struct process *left = LOCKSTEP_START("apply", "left");
    struct process *right = LOCKSTEP_START("apply", "right");
    struct process *capture = LOCKSTEP_START("capture", "g");
    churn_while_running(LOCKSTEP_START("load", "g"));
    for (int round = 0; round < 8; round++) {
        churn_until_received("left");
        churn_run(APP, (int)scene_random(20));
        process_kill(capture, SIGKILL);
        churn_run(APP, (int)scene_random(20));
        capture = LOCKSTEP_START("capture", "g");
    }
    catch_up();
    ASSERT_TEXT(churn_dump(COPY), churn_dump(APP));

    process_kill(capture, SIGTERM);
    process_kill(left, SIGTERM);
    process_kill(right, SIGTERM);
    LOCKSTEP_OK("group", "drop", "g");
    ASSERT_TEXT(scene_query(APP, SCHEMA), schema);
}

Test(sqlite_source, the_log_is_trimmed_seldom_and_yet_stays_bounded)
{
    scene_sql(APP, "CREATE TABLE t (id INTEGER PRIMARY KEY, v)");
    create_simple_group(COPY);
    LOCKSTEP_OK("modify", "g", "heartbeat_ms=100");
    LOCKSTEP_START("run", "g");
    catch_up();
    scene_sql(APP, "INSERT INTO t VALUES (NULL, 'first')");
    AWAIT(log_entries() == 1);

    /* A transaction that reads for longer than a quiet spell can still write. */
    scene_sql(APP, "INSERT INTO t VALUES (NULL, 'second')");
    catch_up();
    scene_sql(APP, "BEGIN; WITH RECURSIVE spin (n) AS (SELECT count(*) FROM t UNION ALL"
                   "  SELECT n + 1 FROM spin WHERE n < 8000000) SELECT max(n) FROM spin;"
                   "INSERT INTO t VALUES (NULL, 'deferred'); COMMIT");

    scene_sql(APP, "INSERT INTO t VALUES (NULL, zeroblob(5 << 20))");
    AWAIT(log_entries() == 1);
}

Test(sqlite_source, failover_is_consistent_with_a_capture_for_each_queue)
{
    create_churn_group(12);
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_START("apply", "left");
    LOCKSTEP_START("apply", "right");
    struct process *left = LOCKSTEP_START("capture", "left");
    struct process *right = LOCKSTEP_START("capture", "right");
    for (int round = 0; round < 4; round++) {
        churn_until_received("right");
        process_kill(right, SIGKILL);
        churn_until_received("left");
        churn_until_received("left");
        right = LOCKSTEP_START("capture", "right");
    }
    churn_until_received("right");
    process_kill(left, SIGKILL);
    churn_until_received("right");
    process_kill(right, SIGKILL);

    LOCKSTEP_OK("failover", "g");
    cr_assert(scene_query_int(COPY, BALANCE) == 1);
    cr_assert(scene_query_int(COPY, "SELECT n FROM left_side") > 50);
}

Test(sqlite_source, a_queues_capture_keeps_the_cut_at_which_the_groups_left_a_sibling)
{
    create_churn_group(13);
    LOCKSTEP_OK("load", "g");
    const char *store = "lockstep.db.queues/right.db";
    scene_sql(store, "VACUUM INTO 'behind.db'");
    /* A spare slot keeps the log, as if the capture had died between its writes to two queues. */
    const char *slots =
        scene_query(APP, "SELECT name FROM sqlite_schema WHERE name GLOB '*_slots'");
    scene_sql(APP, scene_format("INSERT INTO %s SELECT 'spare', lsn FROM %s", slots, slots));
    churn_run(APP, 10);
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(strstr(LOCKSTEP_OK("browse", "left").out, "left_side") != NULL);
    process_kill(capture, SIGTERM);
    cr_assert(rename("behind.db", store) == 0);
    scene_sql(APP, scene_format("UPDATE %s SET lsn = (SELECT min(lsn) FROM %s)", slots, slots));
    const char *expected = churn_dump(APP);

    churn_run(APP, 10);
    capture = LOCKSTEP_START("capture", "right");
    AWAIT(strstr(LOCKSTEP_OK("browse", "right").out, "right_side") != NULL);
    process_kill(capture, SIGTERM);
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(churn_dump(COPY), expected);
}

Test(sqlite_source, postgresql_takes_its_rows)
{
    const char *target = pg_server_url(pg_server_new(NULL), "copy");
    scene_sql(APP,
              "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT UNIQUE, r REAL, b BLOB);"
              "CREATE VIRTUAL TABLE notes USING fts5 (body); INSERT INTO notes VALUES ('a'), ('b');"
              "CREATE TABLE twins (n INT); INSERT INTO twins VALUES (1), (1), (NULL);"
              "INSERT INTO t VALUES (1, 'a', 0.5, x'00ff'), (2, 'b', NULL, NULL)");
    create_simple_group(target);
    LOCKSTEP_START("run", "g");
    catch_up();
    scene_sql(APP,
              "REPLACE INTO t VALUES (3, 'b', 0.1 + 0.2, x''); UPDATE t SET id = 9 WHERE id = 1;"
              "UPDATE notes SET body = 'c' WHERE rowid = 2; DELETE FROM notes WHERE rowid = 1;"
              "DELETE FROM twins WHERE rowid = 1; UPDATE twins SET n = 2 WHERE n IS NULL");
    catch_up();
    ASSERT_TEXT(scene_query(target, "SELECT id, name, r, encode(b, 'hex') FROM t ORDER BY id"),
                "3|b|0.30000000000000004|\n9|a|0.5|00ff");
    ASSERT_TEXT(scene_query(target, "SELECT n FROM twins ORDER BY n"), "1\n2");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM notes"), "2|c");
    LOCKSTEP_OK("verify", "g");
}

Test(sqlite_source, without_ddl_a_new_column_is_followed_and_a_rebuilt_table_diverges_until_loaded)
{
    scene_sql(APP, "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)");
    create_simple_group(COPY);
    LOCKSTEP_OK("modify", "g", "ddl=off");
    LOCKSTEP_START("run", "g");
    catch_up();
    scene_sql(COPY, "ALTER TABLE t ADD COLUMN n");
    scene_sql(APP, "BEGIN IMMEDIATE; ALTER TABLE t ADD COLUMN n; UPDATE t SET n = 5; COMMIT");
    catch_up();
    ASSERT_TEXT(scene_query(COPY, "SELECT * FROM t"), "1|5");
    LOCKSTEP_OK("failover", "g", "--dry-run");

    scene_sql(APP, "BEGIN IMMEDIATE; CREATE TABLE u (id INTEGER PRIMARY KEY, n);"
                   "INSERT INTO u VALUES (2, 6); DROP TABLE t; ALTER TABLE u RENAME TO t; COMMIT");
    AWAIT(strstr(LOCKSTEP("status", "g").out, "rebuilt") != NULL);
    LOCKSTEP_EXITS(3, "failover", "g", "--dry-run");
    LOCKSTEP_OK("load", "g", "--tables", "t", "--truncate");
    scene_sql(APP, "INSERT INTO t VALUES (3, 7)");
    catch_up();
    ASSERT_TEXT(scene_query(COPY, "SELECT * FROM t"), "2|6\n3|7");
}

Test(sqlite_source, captures_of_single_queues_agree_on_migrations_that_one_of_them_missed)
{
    scene_sql(
        APP,
        "CREATE TABLE a (id INTEGER PRIMARY KEY, v); CREATE TABLE b (id INTEGER PRIMARY KEY, n);"
        "INSERT INTO a VALUES (1, 'x'); INSERT INTO b VALUES (1, 0)");
    LOCKSTEP_OK("group", "create", "g", "--source", APP, "--target", COPY);
    LOCKSTEP_OK("queue", "add", "left", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "right", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_START("apply", "left");
    LOCKSTEP_START("apply", "right");
    LOCKSTEP_START("capture", "left");
    for (int round = 0; round < 2; round++) {
        int64_t before = published("left");
        scene_sql(APP, scene_format("BEGIN IMMEDIATE; UPDATE b SET n = n + 1; ALTER TABLE b ADD "
                                    "c%d; UPDATE a SET v = v || '+';"
                                    "CREATE TABLE t%d AS SELECT * FROM a; COMMIT",
                                    round, round));
        AWAIT(published("left") > before);
    }
    scene_sql(APP, "ALTER TABLE b DROP c0; UPDATE b SET c1 = 5; INSERT INTO t0 VALUES (2, 'y')");
    LOCKSTEP_START("capture", "right");
    catch_up();
    scene_sql(APP, "INSERT INTO t1 VALUES (3, 'z')");
    catch_up();
    LOCKSTEP_OK("verify", "g");
    ASSERT_TEXT(scene_query(COPY, "SELECT * FROM b, t1"), "1|2|5|1|x++\n1|2|5|3|z");
    LOCKSTEP_OK("failover", "g");
}
