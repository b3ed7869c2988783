#include "tests/support/restored_source.h"

#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

static void insert(const char *source, int id)
{
    scene_sql(source, scene_format("INSERT INTO t VALUES (%d)", id));
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
}

void restored_source_play(const char *store)
{
    const char *control = getenv("LOCKSTEP_CONTROL");
    control = control != NULL ? control : "lockstep.db";
    const char *position = "SELECT applied_lsn FROM mcgsync";
    const char *ids = "SELECT group_concat(id) FROM t";
    scene_sql("live.db", "CREATE TABLE t (id INTEGER PRIMARY KEY)");
    LOCKSTEP_OK("group", "create", "g", "--source", "live.db", "--target", "standby.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*", "--store", store);
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    insert("live.db", 1);
    scene_sql("live.db", "VACUUM INTO 'backup.db'");
    scene_sql("live.db", "WITH n (i) AS (VALUES (10) UNION ALL SELECT i + 1 FROM n WHERE i < 99)"
                         " INSERT INTO t SELECT i FROM n; CREATE INDEX lost ON t (id)");
    scene_sql("live.db", "DROP INDEX lost");
    insert("live.db", 2);
    int64_t old_lsn = scene_query_int(control, position);

    scene_sql("backup.db", "INSERT INTO t VALUES (3); CREATE TABLE added AS SELECT 5 AS n");
    LOCKSTEP_OK("modify", "g", "source=backup.db");
    AWAIT(strstr(LOCKSTEP("status").out, "lockstep verify g --repair") != NULL);
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g", "--repair").out, "1 missing, 91 extra");
    scene_sql("backup.db", "ALTER TABLE added ADD m DEFAULT 6");
    insert("backup.db", 4);
    cr_assert_lt(scene_query_int(control, position), old_lsn);
    ASSERT_TEXT(scene_query("standby.db", ids), "1,3,4");
    ASSERT_TEXT(scene_query("standby.db", "SELECT * FROM added"), "5|6");
    LOCKSTEP_OK("failover", "g");
}
