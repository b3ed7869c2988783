/* A table with a virtual generated column and no key, which PostgreSQL 18 cannot publish. */
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <string.h>

#define ADD_VIRTUAL "ALTER TABLE bare ADD twice int GENERATED ALWAYS AS (n * 2)"
#define WRITES                                                                                     \
    "INSERT INTO bare VALUES (7); UPDATE bare SET n = n + 10; DELETE FROM bare WHERE n = 17;"      \
    " UPDATE keyed SET n = n + 1"

TestSuite(virtual_column, .init = scene_enter, .fini = scene_leave);

static const char *source;
static const char *target;

static void set_up(const char *ddl)
{
    pg_server_with_ends(&source, &target);
    if (scene_query_int(source, "SHOW server_version_num") < 180000) {
        cr_skip_test("this server has no virtual columns");
    }
    scene_sql(source, "CREATE TABLE bare (n int); INSERT INTO bare VALUES (1), (2);"
                      "CREATE TABLE keyed (id int PRIMARY KEY, n int,"
                      " twice int GENERATED ALWAYS AS (n * 2)); INSERT INTO keyed VALUES (1, 1)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, ddl,
                "heartbeat_ms=50");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
}

static void assert_follows(const char *table)
{
    scene_sql(source, scene_format("UPDATE %s SET n = n + 100", table));
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    pg_assert_equal(source, target, table);
}

static void assert_capture_stops_at(const char *table)
{
    const char *said = LOCKSTEP_EXITS(3, "capture", "g").err;
    ASSERT_CONTAINS(said, scene_format("table %s was left with a virtual", table));
    ASSERT_CONTAINS(said, "lockstep verify g --repair");
}

Test(virtual_column, stops_the_group_below_it_and_never_the_application)
{
    set_up("ddl=auto");
    scene_sql(source, "BEGIN; UPDATE keyed SET n = 2; ALTER TABLE keyed DROP CONSTRAINT keyed_pkey;"
                      " ALTER TABLE keyed ADD PRIMARY KEY (id); UPDATE keyed SET n = 3; COMMIT");
    scene_sql(source, "UPDATE keyed SET n = n + 1");
    scene_sql(source, ADD_VIRTUAL);
    scene_sql(source, WRITES);
    assert_capture_stops_at("bare");
    LOCKSTEP_OK("modify", "g", "resume");
    assert_capture_stops_at("bare");
    scene_sql(source, WRITES);

    struct process *apply = LOCKSTEP_START("apply", "q");
    AWAIT(scene_query_int(target, "SELECT n FROM keyed") == 4);
    ASSERT_CONTAINS(LOCKSTEP("status").out, "table bare was left");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "verify", "g", "--repair").err, "primary key");
    LOCKSTEP_OK("failover", "g", "--dry-run");
    process_kill(apply, SIGTERM);

    scene_sql(source, "ALTER TABLE bare ADD PRIMARY KEY (n)");
    assert_capture_stops_at("bare");
    scene_sql(target, ADD_VIRTUAL ", ADD PRIMARY KEY (n)");
    LOCKSTEP_OK("verify", "g", "--repair");
    struct process *run = LOCKSTEP_START("run", "g");
    assert_follows("bare");
    assert_follows("keyed");
    LOCKSTEP_OK("status", "--check");
    process_kill(run, SIGTERM);

    scene_sql(source, "BEGIN; ALTER TABLE keyed DROP CONSTRAINT keyed_pkey; " WRITES ";"
                      " ALTER TABLE keyed ADD PRIMARY KEY (id); COMMIT");
    assert_capture_stops_at("keyed");
}

Test(virtual_column, a_table_that_loses_its_key_can_be_ignored)
{
    set_up("ddl=auto");
    scene_sql(source, "ALTER TABLE keyed DROP CONSTRAINT keyed_pkey");
    scene_sql(source, WRITES);
    assert_capture_stops_at("keyed");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "verify", "g", "--repair").err, "ignore_tables");
    scene_sql(source, WRITES);
    LOCKSTEP_OK("modify", "g", "ignore_tables=keyed");
    LOCKSTEP_OK("verify", "g", "--repair");
    LOCKSTEP_START("run", "g");
    scene_sql(source, WRITES);
    assert_follows("bare");
}

static bool is_blamed(void)
{
    return strstr(LOCKSTEP("status").out, "table bare: it was taken out of publication") != NULL;
}

Test(virtual_column, without_triggers_capture_unpublishes_it)
{
    set_up("ddl=off");
    LOCKSTEP_START("run", "g");
    scene_sql(target, ADD_VIRTUAL);
    scene_sql(source, ADD_VIRTUAL);
    AWAIT(is_blamed());
    scene_sql(source, WRITES);
    LOCKSTEP_OK("modify", "g", "trust");
    AWAIT(is_blamed());

    scene_sql(source, "ALTER TABLE bare ADD PRIMARY KEY (n)");
    scene_sql(target, "ALTER TABLE bare ADD PRIMARY KEY (n)");
    LOCKSTEP_OK("load", "g", "--tables", "bare", "--truncate");
    assert_follows("bare");
    AWAIT(LOCKSTEP("status", "--check").code == 0);
}
