/* TRUNCATE of one partition, judged by the target's rows. */
#include "base/mem.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>

#define OUR_TRIGGERS "SELECT count(*) FROM pg_trigger WHERE tgname ~ 'lockstep'"

static const char schema[] =
    "CREATE TABLE log (id int PRIMARY KEY) PARTITION BY RANGE (id);"
    "CREATE TABLE low PARTITION OF log FOR VALUES FROM (-10) TO (10);"
    "CREATE TABLE mid PARTITION OF log FOR VALUES FROM (10) TO (20);"
    "CREATE TABLE rest PARTITION OF log DEFAULT;"
    "INSERT INTO log SELECT generate_series(-12, 22);"
    "CREATE TABLE sales (id int, \"Land\" varchar(9), at timestamptz) PARTITION BY LIST (\"Land\");"
    "CREATE TABLE north PARTITION OF sales FOR VALUES IN ('no', 'it''s', NULL)"
    " PARTITION BY RANGE (at);"
    "CREATE TABLE \"Old\" PARTITION OF north FOR VALUES FROM (MINVALUE) TO ('2026-01-01 00:00Z');"
    "CREATE TABLE recent PARTITION OF north DEFAULT;"
    "CREATE TABLE south PARTITION OF sales FOR VALUES IN ('es');"
    "INSERT INTO sales VALUES (1, 'no', '2025-12-31 23:59:59.5Z'), (2, NULL, '2020-01-01Z'),"
    " (3, 'it''s', '2026-01-01 00:00Z'), (4, 'es', '2020-01-01Z'), (5, 'no', NULL);"
    "CREATE TABLE spread (id int PRIMARY KEY) PARTITION BY HASH (id);"
    "CREATE TABLE even PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
    "CREATE TABLE odd PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 1);"
    "INSERT INTO spread SELECT generate_series(1, 9);"
    "CREATE ROLE app; GRANT ALL ON ALL TABLES IN SCHEMA public TO app";

static const char *source;
static const char *target;

TestSuite(pg_partition, .init = scene_enter, .fini = scene_leave);

static void set_up(void)
{
    source = pg_server_url(pg_server_new(NULL), "postgres");
    scene_sql(source, schema);
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=50");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
}

static void change(const char *statements)
{
    static const char *const tables[] = {"log", "sales", "spread"};
    scene_sql(source, scene_format("SET ROLE app; SET TimeZone = 'Asia/Tokyo'; %s", statements));
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const char *query = scene_format("SELECT id FROM %s ORDER BY 1", tables[i]);
        ASSERT_TEXT(scene_query(target, query), scene_query(source, query));
    }
}

static struct process *truncate_one_by_one(void)
{
    scene_sql(source, "TRUNCATE low");
    struct process *run = LOCKSTEP_START("run", "g");
    change("INSERT INTO log VALUES (1), (30); TRUNCATE rest; INSERT INTO log VALUES (31)");
    change("SET LOCAL search_path = ''; TRUNCATE public.\"Old\"");
    change("TRUNCATE north");
    change("TRUNCATE south; TRUNCATE odd, spread; INSERT INTO spread SELECT generate_series(1, 9)");
    change("BEGIN; TRUNCATE log; INSERT INTO log VALUES (1), (11); TRUNCATE mid;"
           "SAVEPOINT s; TRUNCATE low; ROLLBACK TO s; COMMIT");
    LOCKSTEP_OK("failover", "g", "--dry-run");
    return run;
}

Test(pg_partition, to_postgresql)
{
    struct pg_server *server = pg_server_new(NULL);
    target = pg_server_url(server, "postgres");
    scene_sql(target, "CREATE ROLE app");
    set_up();
    ASSERT_TEXT(scene_query(target, "SELECT count(*) FROM pg_trigger"), "0");
    struct process *run = truncate_one_by_one();
    change("TRUNCATE even");

    /* A group that does not replicate schema changes gets triggers of its own from its capture. */
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
    LOCKSTEP_OK("modify", "g", "ddl=off");
    run = LOCKSTEP_START("run", "g");
    change("INSERT INTO log VALUES (12)");
    change("TRUNCATE mid");
    LOCKSTEP_OK("verify", "g");
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);

    LOCKSTEP_OK("switchover", "g", "--reverse", "back");
    ASSERT_TEXT(scene_query(source, OUR_TRIGGERS), "0");
    LOCKSTEP_START("run", "back");
    scene_sql(target, "TRUNCATE low");
    LOCKSTEP_OK("wait", "back", "--timeout", "30");
    pg_assert_equal(target, source, "log");
    LOCKSTEP_OK("failover", "back");
}

Test(pg_partition, to_sqlite)
{
    target = "target.db";
    set_up();
    struct process *run = truncate_one_by_one();
    scene_sql(source, "TRUNCATE even");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g", "--dry-run").err,
                    "partition public.even of table spread was truncated");
    LOCKSTEP_OK("verify", "g", "--repair");
    change("INSERT INTO spread VALUES (10)");
    LOCKSTEP_OK("failover", "g");
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
    LOCKSTEP_OK("group", "drop", "g");
    ASSERT_TEXT(scene_query(source, OUR_TRIGGERS), "0");
    ASSERT_TEXT(scene_query(source, "SELECT to_regnamespace('lockstep_source')"), "NULL");
}
