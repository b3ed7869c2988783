/* Gaps between SQLite files. pg_mend_test.c has those of PostgreSQL. */
#include "tests/support/process.h"
#include "tests/support/restored_source.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

TestSuite(mend, .init = scene_enter, .fini = scene_leave);

static void kill_repair_at(const char *point)
{
    setenv("TEST_CRASH_LOG", scene_path("crashes"), 1);
    while (strstr(scene_read("crashes"), point) == NULL) {
        LOCKSTEP_EXITS(128 + SIGKILL, "verify", "g", "--repair");
    }
    unsetenv("TEST_CRASH_LOG");
}

Test(mend, a_full_load_can_take_over_from_a_killed_repair)
{
    scene_sql("live.db", "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)");
    LOCKSTEP_OK("group", "create", "g", "--source", "live.db", "--target", "standby.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_OK("modify", "g", "target=other.db");
    scene_write("crashes", "");
    kill_repair_at("mend.queue_emptied");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "load", "g", "--truncate").err, "verify g --repair");
    kill_repair_at("mend.written");
    scene_sql("live.db", "INSERT INTO t VALUES (2)");
    LOCKSTEP_OK("load", "g", "--truncate");
    LOCKSTEP_START("run", "g");
    scene_sql("live.db", "INSERT INTO t VALUES (3)");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query("other.db", "SELECT id FROM t"), "1\n2\n3");
}

Test(mend, a_restored_source_takes_the_lsns_back)
{
    restored_source_play("q.db");
}

static void put_back(const char *backup)
{
    LOCKSTEP_OK("modify", "g", scene_format("target=%s", backup));
    const char *refusal = LOCKSTEP_EXITS(3, "failover", "g", "--dry-run").err;
    /* A running applier may notice first. The verdict then names only one of its causes. */
    const char *mark = scene_query("lockstep.db", "SELECT diverged FROM mcgparms");
    ASSERT_CONTAINS(scene_format("%s%s", refusal, mark), "has gone back");
}

Test(mend, a_target_from_before_a_repair_a_copy_or_a_mend_is_noticed)
{
    scene_sql("live.db", "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)");
    LOCKSTEP_OK("group", "create", "g", "--source", "live.db", "--target", "standby.db",
                "heartbeat_ms=20");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    scene_sql("standby.db", "DELETE FROM t; VACUUM INTO 'uncopied.db'");
    LOCKSTEP_OK("load", "g", "--truncate");
    put_back("uncopied.db");

    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_EXITS(3, "verify", "g");
    scene_sql("uncopied.db", "VACUUM INTO 'unrepaired.db'");
    LOCKSTEP_OK("verify", "g", "--repair");
    LOCKSTEP_OK("failover", "g", "--dry-run");
    put_back("unrepaired.db");
    LOCKSTEP_OK("verify", "g", "--repair");

    scene_sql("live.db", "VACUUM INTO 'restored.db'");
    scene_sql("live.db", "WITH n (i) AS (VALUES (10) UNION ALL SELECT i + 1 FROM n WHERE i < 99)"
                         " INSERT INTO t SELECT i FROM n");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    process_kill(run, SIGTERM);
    scene_sql("unrepaired.db", "VACUUM INTO 'ahead.db'");
    LOCKSTEP_OK("modify", "g", "source=restored.db");
    LOCKSTEP_OK("verify", "g", "--repair");
    put_back("ahead.db");
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g", "--repair").out, "of another history");
    LOCKSTEP_EXITS(2, "modify", "g", "applyupto=2020-01-01T00:00:00Z");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query("ahead.db", "SELECT id FROM t"), "1");
}
