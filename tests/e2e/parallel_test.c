/* Parallel apply leaves the target as the same statements, run one by one, leave another database.
 */
#include "tests/support/stage.h"
#include "tests/support/workload.h"

#include <signal.h>

static const char *reference;
static int reference_lsn;
static struct process *appliers[2];

static void prepare(uint64_t seed)
{
    scene_seed(seed);
    workload_generate();
    reference = stage_url("reference");
    workload_create_tables(reference);
    workload_create_tables(stage_target());
    stage_create(stage_target(), ARGV(WORKLOAD_QUEUES));
    LOCKSTEP_OK("modify", "g", "batch_transactions=8", "dependency_keys=12", "dependency_tables=3",
                "lock_timeout_ms=30");
}

TestSuite(parallel, .init = stage_enter, .fini = stage_leave);

static void start_appliers(void)
{
    appliers[0] = LOCKSTEP_START("apply", "q0");
    appliers[1] = LOCKSTEP_START("apply", "q1");
}

static void kill_appliers(void)
{
    process_kill(appliers[0], SIGKILL);
    process_kill(appliers[1], SIGKILL);
}

static void put(const char *name, int through)
{
    scene_write("input", workload_input(0, through));
    LOCKSTEP_OK("put", name, "input");
}

static void allow(int lsn)
{
    LOCKSTEP_OK("modify", "g", scene_format("applyupto=%d", lsn));
}

static void assert_at(int lsn)
{
    scene_sql(reference, workload_sql(reference_lsn, lsn));
    reference_lsn = lsn;
    pg_assert_equal(reference, stage_target(), WORKLOAD_VIEW);
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT count(*) FROM exceptions"), 0);
}

static void assert_reaches(int lsn)
{
    LOCKSTEP_OK("wait", "g", "--lsn", scene_format("%d", lsn), "--timeout", "60");
    assert_at(lsn);
}

/* Allows `limit`, and returns once the transaction after `pin` is in the target without it. */
static struct sql *make_gap(int pin, int limit)
{
    struct sql *holder = stage_hold("SELECT FROM pins WHERE id = 0 FOR UPDATE");
    allow(limit);
    AWAIT(stage_number("SELECT max(id) FROM pins") > pin);
    cr_assert_lt(stage_number("SELECT n FROM pins WHERE id = 0"), pin);
    return holder;
}

static const char *any_of(const char *const *choices)
{
    size_t count = 0;
    while (choices[count] != NULL) {
        count++;
    }
    return choices[scene_random(count)];
}

static void change_settings(void)
{
    LOCKSTEP_OK(
        "modify", "g", any_of(ARGV("agents=1", "agents=3", "agents=8")),
        any_of(ARGV("batch_transactions=1", "batch_transactions=7", "batch_transactions=5000")),
        any_of(ARGV("commit_order=any", "commit_order=any", "commit_order=source")),
        any_of(ARGV("dependency_keys=0", "dependency_keys=12", "dependency_keys=1000")),
        any_of(ARGV("dependency_tables=1", "dependency_tables=3", "dependency_tables=32")),
        any_of(ARGV("agents_per_table=0", "agents_per_table=1")),
        any_of(ARGV("max_connections=0", "max_connections=0", "max_connections=4")));
}

Test(parallel, every_hold_is_exact_while_settings_change)
{
    prepare(1);
    allow(1);
    put("g", WORKLOAD_SIZE);
    start_appliers();
    for (int lsn = 1; lsn < WORKLOAD_SIZE;) {
        lsn += 1 + (int)scene_random(250);
        lsn = lsn < WORKLOAD_SIZE ? lsn : WORKLOAD_SIZE;
        /* The lock keeps work in flight while the settings change. */
        struct sql *holder = stage_hold("SELECT FROM pins WHERE id = 0 FOR UPDATE");
        allow(lsn);
        change_settings();
        stage_release(holder);
        assert_reaches(lsn);
    }
}

Test(parallel, kills_with_and_without_gaps_lose_and_repeat_nothing)
{
    prepare(2);
    allow(1);
    put("g", WORKLOAD_SIZE);
    start_appliers();
    for (int pin = 100; pin + 290 < WORKLOAD_SIZE; pin += 300) {
        struct sql *holder = make_gap(pin, pin + 90);
        kill_appliers();
        /* What committed above the gap cannot be taken back. */
        cr_assert_neq(LOCKSTEP("modify", "g", scene_format("applyupto=%d", pin)).code, 0);
        stage_release(holder);
        allow(pin + 290);
        start_appliers();
        int some = pin + (int)scene_random(150);
        AWAIT(stage_number("SELECT max(highest_lsn) FROM (SELECT highest_lsn FROM lockstep_ranges"
                           " UNION SELECT highest_lsn FROM lockstep_progress) AS stored") > some);
        kill_appliers();
        start_appliers();
        assert_reaches(pin + 290);
    }
}

static void fail_over_with_a_gap(bool appliers_live)
{
    allow(450);
    put("q0", 700);
    put("q1", 580);
    start_appliers();
    assert_reaches(450);
    struct sql *holder = make_gap(500, WORKLOAD_SIZE);
    if (!appliers_live) {
        kill_appliers();
    }
    struct process *failover = LOCKSTEP_START("failover", "g", "--json");
    AWAIT(strstr(process_err(failover), "is retrying") != NULL);
    stage_release(holder);
    struct outcome outcome = process_expect(process_wait(failover), 0, __FILE__, __LINE__);
    ASSERT_CONTAINS(outcome.out, "\"lsn\": \"580\"");
    assert_at(580);
}

Test(parallel, failover_fills_the_gaps_of_killed_appliers)
{
    prepare(3);
    fail_over_with_a_gap(false);
}

Test(parallel, failover_fills_the_gaps_of_running_appliers)
{
    prepare(4);
    fail_over_with_a_gap(true);
}

Test(parallel, a_conflict_in_a_backlog_is_pinned_and_can_be_skipped)
{
    stage_create(stage_target(), ARGV("t*"));
    LOCKSTEP_OK("modify", "g", "batch_transactions=100");
    for (int lsn = 1; lsn <= 5000; lsn++) {
        stage_insert("t0", lsn == 3333 ? 7 : 100 + lsn);
    }
    stage_put();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "apply", "q0", "--once").err, "stopped at LSN 3333");
    cr_assert_eq(stage_number("SELECT count(*) FROM t0 WHERE id - 100 BETWEEN 1 AND 3332"), 3332);
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT lsn, reason FROM exceptions"), "3333|duplicate");

    LOCKSTEP_OK("modify", "q0", "skiptrans=3333");
    LOCKSTEP_OK("modify", "q0", "resume");
    LOCKSTEP_OK("apply", "q0", "--once");
    cr_assert_eq(stage_number("SELECT count(*) FROM t0 WHERE id > 100"), 4999);
}

static int64_t gapless_top(void)
{
    int64_t top =
        stage_number("SELECT CASE WHEN count(*) = max(id) THEN max(id) ELSE -1 END FROM t0");
    cr_assert_gt(top, 0, "a reader saw a gap");
    return top;
}

Test(parallel, source_order_never_shows_a_gap)
{
    stage_create(stage_target(), ARGV("t*"));
    LOCKSTEP_OK("modify", "g", "commit_order=source", "batch_transactions=5", "lock_timeout_ms=20");
    for (int id = 21; id <= 1000; id++) {
        stage_insert("t0", id);
    }
    stage_update("t1", 1, 1);
    for (int id = 1001; id <= 1100; id++) {
        stage_insert("t0", id);
    }
    stage_put();
    struct sql *holder = stage_hold("LOCK t1");
    struct process *applier = LOCKSTEP_START("apply", "q0");
    AWAIT(gapless_top() >= 996 && strstr(process_err(applier), "is retrying") != NULL);
    AWAIT(stage_connections(STAGE_BLOCKED) > 0);
    cr_assert_leq(gapless_top(), 1000);

    /* Only the setting held the rest back. */
    LOCKSTEP_OK("modify", "g", "commit_order=any");
    AWAIT(stage_number("SELECT count(*) FROM t0") == 1100);
    stage_release(holder);
    AWAIT(stage_number("SELECT n FROM t1 WHERE id = 1") == 1);
}
