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
