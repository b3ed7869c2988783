/* Rounds that are open side by side on PostgreSQL, and commit in order. */
#include "tests/support/stage.h"

#define WAITING "state = 'idle in transaction' AND backend_xid IS NOT NULL"
#define STATE                                                                                      \
    "SELECT string_agg(n::text, ' ' ORDER BY t, id) FROM (SELECT 0 t, * FROM t0 UNION ALL SELECT " \
    "1, * FROM t1) u WHERE id < 4"

static struct process *leader;

TestSuite(overlap, .init = stage_enter, .fini = stage_leave);

static void await_lsn(int lsn)
{
    LOCKSTEP_OK("wait", "g", "--lsn", scene_format("%d", lsn), "--timeout", "60");
}

/* After a backlog, which has the tables described, each transaction is a round. */
static void start(const char *mode, const char *const *table_lists)
{
    stage_create(stage_target(), table_lists);
    LOCKSTEP_OK("modify", "g", mode, "commit_order=source", "lock_timeout_ms=60000");
    for (int i = 0; i < 3000; i++) {
        stage_update(i % 2 == 0 ? "t0" : "t1", 10, 10);
    }
    stage_put();
    leader = LOCKSTEP_START("run", "g");
    await_lsn(3000);
    LOCKSTEP_OK("modify", "g", "batch_transactions=1");
}

/* Lets the further rounds begin, with the first of them stuck on row 1 of t0. */
static struct sql *block_first_round(void)
{
    struct sql *holder = stage_hold("SELECT FROM t0 WHERE id = 1 FOR UPDATE");
    stage_put();
    AWAIT(stage_connections(STAGE_BLOCKED) == 1);
    return holder;
}

static void later_rounds_write_early_and_commit_in_turn(void)
{
    stage_update("t0", 1, 5);
    stage_update("t1", 1, 6);
    stage_update("t1", 1, 7);
    stage_update("t0", 2, 8);
    struct sql *holder = block_first_round();
    AWAIT(stage_connections(WAITING) == 2);
    ASSERT_TEXT(scene_query(stage_target(), STATE), "0 0 0 0 0 0");
    cr_assert_eq(stage_connections(STAGE_BLOCKED), 1, "a round waits for another's row");
    stage_release(holder);
    await_lsn(3004);
    ASSERT_TEXT(scene_query(stage_target(), STATE), "5 8 0 7 0 0");
    cr_assert_null(strstr(process_err(leader), "retrying"));
}

Test(overlap, atomic_rounds_write_early_and_commit_in_turn)
{
    start("mode=atomic", ARGV("t0", "t1"));
    later_rounds_write_early_and_commit_in_turn();
}

Test(overlap, so_do_the_batches_of_one_queue)
{
    start("mode=received", ARGV("t*"));
    later_rounds_write_early_and_commit_in_turn();
}

Test(overlap, a_round_that_fails_takes_the_later_ones_with_it)
{
    start("mode=atomic", ARGV("t0", "t1"));
    stage_update("t0", 1, 5);
    stage_update("t1", 1, 6);
    stage_update("t0", 2, 7);
    struct sql *holder = block_first_round();
    AWAIT(stage_connections(WAITING) == 2);
    struct error err;
    ASSERT_OK(sql_script(holder, "DELETE FROM t0 WHERE id = 1; COMMIT", &err), err);
    stage_release(holder);
    AWAIT(strstr(process_err(leader), "stopped at LSN 3001") != NULL);
    ASSERT_TEXT(scene_query(stage_target(), STATE), "0 0 0 0 0");
    cr_assert_eq(stage_connections(WAITING), 0);

    scene_sql(stage_target(), "INSERT INTO t0 VALUES (1, 0)");
    LOCKSTEP_OK("modify", "q0", "resume");
    await_lsn(3003);
    ASSERT_TEXT(scene_query(stage_target(), STATE), "5 7 0 6 0 0");
}

Test(overlap, a_unique_value_that_an_open_round_frees_is_no_conflict)
{
    scene_sql(stage_target(), "UPDATE t0 SET n = 100 + id; ALTER TABLE t0 ADD UNIQUE (n);"
                              "CREATE SEQUENCE tries");
    stage_check("t0", "n <> 101 OR nextval('public.tries') > 0");
    start("mode=atomic", ARGV("t0", "t1"));
    stage_update("t0", 1, 5);
    stage_update("t0", 2, 101);
    struct sql *holder = block_first_round();
    AWAIT(stage_number("SELECT is_called::int FROM tries") == 1 &&
          stage_connections("state = 'active'") == 1);
    stage_release(holder);
    await_lsn(3002);
    cr_assert_gt(stage_number("SELECT last_value FROM tries"), 1, "it was not tried too early");
    ASSERT_TEXT(scene_query(stage_target(), STATE), "5 101 103 0 0 0");
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT count(*) FROM exceptions"), 0);
}

Test(overlap, nor_is_one_that_an_update_frees_between_two_inserts)
{
    scene_sql(stage_target(), "UPDATE t0 SET n = 100 + id WHERE id <> 2;"
                              "CREATE UNIQUE INDEX ON t0 (n) WHERE id <> 21;"
                              "CREATE SEQUENCE tries");
    stage_check("t0", "n <> 0 OR nextval('public.tries') > 0");
    start("mode=atomic", ARGV("t0", "t1"));
    LOCKSTEP_OK("modify", "g", "batch_transactions=3");
    scene_sql(stage_target(), "ALTER SEQUENCE tries RESTART");
    stage_update("t0", 1, 5);
    stage_update("t1", 1, 6);
    stage_update("t1", 2, 7);
    stage_insert("t0", 21);
    stage_update("t0", 2, 8);
    stage_insert("t0", 22);
    struct sql *holder = block_first_round();
    AWAIT(stage_number("SELECT last_value FROM tries") == 2 &&
          stage_connections("state = 'active'") == 1);
    stage_release(holder);
    await_lsn(3006);
    cr_assert_gt(stage_number("SELECT last_value FROM tries"), 2, "it was not tried too early");
    ASSERT_TEXT(scene_query(stage_target(), STATE), "5 8 103 6 7 0");
    cr_assert_eq(stage_number("SELECT count(*) FROM t0 WHERE id > 20"), 2);
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT count(*) FROM exceptions"), 0);
}
