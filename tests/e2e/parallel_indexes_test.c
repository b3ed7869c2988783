/* A unique index that comes while the applier runs orders the transactions after it. */
#include "tests/support/stage.h"

TestSuite(parallel_indexes, .init = stage_enter, .fini = stage_leave);

/* The first transaction is blocked before it takes the value 7, which the second frees and the
 * third takes for good. By their keys alone, the third could go first. */
static void overtake(const char *table, const char *change)
{
    stage_create(stage_target(), ARGV("t*"));
    LOCKSTEP_OK("modify", "g", "lock_timeout_ms=300", "batch_transactions=1");
    LOCKSTEP_START("apply", "q0");
    stage_update(table, 1, 0);
    stage_put();
    LOCKSTEP_OK("wait", "g", "--lsn", "1");

    scene_sql(stage_target(), change);
    struct sql *holder = stage_hold(scene_format("SELECT FROM %s WHERE id = 1 FOR UPDATE", table));
    stage_update(table, 1, 7);
    stage_update(table, 1, 8);
    stage_update(table, 2, 7);
    stage_update("t1", 1, 1);
    stage_put();
    AWAIT(stage_number("SELECT n FROM t1 WHERE id = 1") == 1);
    stage_release(holder);
    LOCKSTEP_OK("wait", "g", "--lsn", "5", "--timeout", "30");
    ASSERT_TEXT(scene_query(stage_target(),
                            scene_format("SELECT n FROM %s WHERE id <= 2 ORDER BY id", table)),
                "8\n7");
}

Test(parallel_indexes, on_a_table)
{
    overtake("t0", "CREATE UNIQUE INDEX ON t0 (n) WHERE n > 0");
}

Test(parallel_indexes, on_one_partition)
{
    scene_sql(stage_target(), "CREATE TABLE tp (LIKE t0 INCLUDING ALL) PARTITION BY RANGE (id);"
                              "ALTER TABLE tp ATTACH PARTITION t0 DEFAULT");
    overtake("tp", "ALTER TABLE t0 ADD EXCLUDE (n WITH =) WHERE (n > 0)");
}
