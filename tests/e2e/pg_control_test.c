/* The commands, with their control store in the target's database. */
#include "base/mem.h"
#include "tests/support/pg_server.h"
#include "tests/support/receiver.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static struct pg_server *server;
static const char *database;

static void enter(void)
{
    scene_enter();
    server = pg_server_new(NULL);
    database = pg_server_url(server, "postgres");
    scene_sql(database, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)");
    setenv("LOCKSTEP_CONTROL", scene_format("%s?password=hunter2", database), 1);
}

TestSuite(pg_control, .init = enter, .fini = scene_leave);

static void create(const char *store_a, const char *store_b)
{
    LOCKSTEP_OK("group", "create", "g", "--target", getenv("LOCKSTEP_CONTROL"));
    LOCKSTEP_OK("queue", "add", "a", "--group", "g", "--tables", "a", "--store", store_a);
    LOCKSTEP_OK("queue", "add", "b", "--group", "g", "--tables", "b", "--store", store_b);
}

/* A transaction that inserts its own LSN, that many tenths of a second after a fixed time. */
static const char *line(int lsn, const char *table)
{
    return scene_format("{\"lsn\":%d,\"time\":\"2026-01-01T00:00:%02d.%dZ\",\"changes\":"
                        "[{\"op\":\"insert\",\"table\":\"%s\",\"row\":{\"id\":%d}}]}\n",
                        lsn, lsn / 10, lsn % 10, table, lsn);
}

static void put(const char *name, const char *lines)
{
    scene_write("in.jsonl", lines);
    LOCKSTEP_OK("put", name, "in.jsonl");
}

static bool tops_are(const char *expected)
{
    return strcmp(expected, scene_query(database, "SELECT (SELECT coalesce(max(id), 0) FROM a),"
                                                  " (SELECT coalesce(max(id), 0) FROM b)")) == 0;
}

static const char *without_password(struct outcome outcome)
{
    const char *text = scene_format("%s%s", outcome.out, outcome.err);
    cr_assert_null(strstr(text, "hunter2"), "%s", text);
    return text;
}

Test(pg_control, a_group_lives_its_whole_life_there)
{
    ASSERT_CONTAINS(without_password(LOCKSTEP_EXITS(2, "status")), "there is none at postgresql:");
    create("a.db", "b.db");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "queue", "add", "c", "--group", "g", "--tables", "c").err,
                    "--store");
    LOCKSTEP_OK("modify", "g", "stall_alert_ms=100", "event_days=3",
                scene_format("alert_url=%s", receiver_start()));
    struct process *run = LOCKSTEP_START("run", "g");
    scene_sql(database, "INSERT INTO a VALUES (2)");
    put("g", scene_format("%s%s%s", line(1, "a"), line(2, "a"), line(3, "b")));
    ASSERT_FIELD(receiver_take(200), "state", "firing");
    AWAIT(report_status_is("queues.0.state", "stopped"));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(4, "apply", "a").err, "held by process");
    LOCKSTEP_OK("modify", "a", "skiptrans=2");
    LOCKSTEP_OK("wait", "g");
    LOCKSTEP_OK("modify", "g", "trust");
    LOCKSTEP_OK("modify", "b", "tables+=c", "sync=off");
    LOCKSTEP_OK("modify", "b", "tables-=C", "sync=default");
    ASSERT_TEXT(LOCKSTEP_OK("snapshot", "g", "--", "printenv", "LOCKSTEP_LSN").out, "3\n");
    without_password(LOCKSTEP_OK("check", "g"));
    without_password(LOCKSTEP_OK("queue", "show", "a"));
    without_password(LOCKSTEP_OK("config", "export"));
    cr_assert_null(strstr(without_password(LOCKSTEP_OK("sql", "SELECT * FROM mcgparms, settings")),
                          RECEIVER_PATH));

    put("a", line(4, "a"));
    ASSERT_FIELD(LOCKSTEP_OK("failover", "g", "--json").out, "stranded.a", "1");
    cr_assert(tops_are("2|3"));
    LOCKSTEP_OK("modify", "g", "purgeq");
    LOCKSTEP_OK("modify", "g", "reopen");
    without_password(process_expect(process_kill(run, SIGTERM), 0, __FILE__, __LINE__));
    ASSERT_TEXT(scene_query(database, "SELECT sum(trans_applied) > 0 FROM latency_breakdown"), "1");
    LOCKSTEP_OK("group", "drop", "g");
    ASSERT_TEXT(scene_query(database, "SELECT count(*) FROM mcgsync"), "0");

    pg_server_stop(server);
    ASSERT_CONTAINS(without_password(LOCKSTEP_EXITS(1, "status")), "control store");
}

Test(pg_control, sql_runs_one_query_and_nothing_else)
{
    static const char *const refused[] = {
        "DELETE FROM mcgsync",
        "WITH gone AS (DELETE FROM mcgsync RETURNING 1) SELECT * FROM gone",
        "SELECT * FROM mcgsync FOR UPDATE",
        "SELECT 1 INTO t",
        "SELECT nextval('events_event_id_seq')",
        "DO $$ BEGIN END $$",
        "COMMIT",
        "SELECT 1; DELETE FROM mcgsync",
        "SELECT $1::int",
        "SELECT * FROM nowhere",
        "",
    };
    create("a.db", "b.db");
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        ASSERT_TEXT(LOCKSTEP_EXITS(2, "sql", refused[i]).out, "");
    }
    ASSERT_TEXT(LOCKSTEP_OK("sql", "--json",
                            "SELECT count(*) a, 0.5 a, NULL b, true c, max(recvq) d FROM mcgsync;")
                    .out,
                "[{\"a\":2,\"a_2\":0.5,\"b\":null,\"c\":1,\"d\":\"b\"}]\n");
    ASSERT_CONTAINS(LOCKSTEP_OK("sql", "SELECT generate_series(1, 1000)").out,
                    "\n           1000\n");
}

/* A process is on the host of those stores whose variables it has. */
static void move_to(const char *store_a, const char *store_b)
{
    cr_assert((store_a ? setenv("STORE_A", store_a, 1) : unsetenv("STORE_A")) == 0 &&
              (store_b ? setenv("STORE_B", store_b, 1) : unsetenv("STORE_B")) == 0);
}

Test(pg_control, appliers_keep_pace_without_opening_each_others_stores)
{
    move_to("a.db", "b.db");
    create("env:STORE_A", "env:STORE_B");
    LOCKSTEP_OK("modify", "g", "mode=step", "step_ms=1000");
    LOCKSTEP_OK("modify", "b", "pause");
    move_to("a.db", NULL);
    LOCKSTEP_START("apply", "a");
    move_to(NULL, "b.db");
    LOCKSTEP_START("apply", "b");
    move_to(NULL, NULL);
    AWAIT(report_status_is("queues.0.state", "idle") &&
          report_status_is("queues.1.state", "paused"));
    LOCKSTEP_OK("modify", "g", "applyupto=2026-01-01T00:00:04Z");

    move_to("a.db", "b.db");
    put("g", scene_format("%s%s%s%s%s%s", line(10, "b"), line(20, "a"), line(21, "a"),
                          line(35, "a"), line(41, "b"), line(42, "a")));
    move_to(NULL, NULL);
    AWAIT(tops_are("20|0") && report_status_is("waiting_for", "b"));
    cr_assert(report_status_is("step_lsn", "20") && report_status_is("recoverable", "true"));
    LOCKSTEP_OK("modify", "b", "resume");
    AWAIT(report_status_is("queues.0.state", "held") && tops_are("35|10"));
    ASSERT_TEXT(scene_query(database, "SELECT applyupto_lsn FROM mcgparms"), "35");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "failover", "g").err, "where every store can be opened");
}
