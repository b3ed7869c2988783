/* Power losses, a full disk and I/O errors, at random reads, writes and syncs of the control store,
 * the queues and a SQLite target. */
#include "base/mem.h"
#include "tests/support/disk.h"
#include "tests/support/story.h"

#include <signal.h>

/* About as many as a command makes. */
static const uint64_t operation_counts[] = {[DISK_READ] = 120, [DISK_WRITE] = 50, [DISK_SYNC] = 9};

/* An applier pauses longer after each failure. */
#define MAX_FAILURES 5

TestSuite(disk_fault, .init = scene_enter, .fini = scene_leave);

static int files_set_back;

static void plan(enum disk_fault fault, enum disk_operation operation, long length)
{
    uint64_t spared = scene_random(1 + scene_random(operation_counts[operation]));
    disk_arm(fault, operation, (long)spared, length);
}

/* Once the power is off, no process gets any further. */
static void arm_power_loss(int attempt)
{
    if (attempt < 2) {
        plan(DISK_KILL, scene_random(3) == 0 ? DISK_WRITE : DISK_SYNC, LONG_MAX);
    }
}

/* A kill alone leaves writes that the next process can see, but that a later power loss takes. The
 * power also goes just after a command has succeeded. */
static bool settle_power_loss(void)
{
    bool killed = disk_disarm();
    if (!killed || scene_random(3) > 0) {
        files_set_back += disk_lose_power();
    }
    return killed;
}

static void arm_full_disk(int attempt)
{
    if (attempt == 0) {
        plan(DISK_FULL, DISK_WRITE, 1 + (long)scene_random(MAX_FAILURES));
    }
}

static void arm_error(int attempt)
{
    if (attempt < 2) {
        plan(DISK_ERROR, (enum disk_operation)scene_random(COUNT_OF(operation_counts)),
             1 + (long)scene_random(MAX_FAILURES));
    }
}

static void endure(struct hazard hazard, uint64_t seed)
{
    scene_seed(seed);
    int blows = 0;
    for (long round = 0; round < scene_setting("TEST_FAULT_ROUNDS", 1); round++) {
        struct fault_run fed = {.hazard = hazard};
        story_fed(&fed);
        struct fault_run captured = {.hazard = hazard,
                                     .source = scene_format("source%ld.db", round)};
        story_captured(&captured);
        cr_assert(fed.blows > 0 && captured.blows > 0);
        blows += fed.blows + captured.blows;
    }
    cr_log_info("%d faults", blows);
}

Test(disk_fault, a_power_loss_takes_nothing_that_was_acknowledged)
{
    endure((struct hazard){arm_power_loss, settle_power_loss, 128 + SIGKILL}, 20260502);
    cr_assert_gt(files_set_back, 0);
    cr_log_info("%d files lost writes", files_set_back);
}

/* False once `spared` is more syncs than the command makes. */
static bool is_killed_at_sync(long spared, const char *const *argv)
{
    disk_arm(DISK_KILL, DISK_SYNC, spared, 1);
    struct outcome outcome = process_wait(process_start(argv));
    bool killed = disk_disarm();
    process_expect(outcome, killed ? 128 + SIGKILL : 0, __FILE__, __LINE__);
    return killed;
}

static void begin_with_books_fed(struct fault_run *fault_run)
{
    fault_run_begin(fault_run);
    disk_share(true);
    ledger_set_long_share(fault_run->ledger, INT_MAX);
    fault_run_write(fault_run, 0, 3);
    fault_run_put(fault_run, "books", 3);
}

/* The next process to open the queue finds the dead producer's commit in the log, unsynced. */
Test(disk_fault, rule_1_what_a_killed_producer_left_is_synced_before_it_is_published)
{
    scene_seed(20260508);
    int published = 0;
    bool killed = true;
    for (long spared = 0; killed; spared++) {
        struct fault_run fault_run = {0};
        begin_with_books_fed(&fault_run);
        killed = is_killed_at_sync(
            spared, ARGV(process_lockstep_path(), "put", "history", FAULT_RUN_INPUT));
        /* Only so does one queue apply what its paused sibling has published. */
        LOCKSTEP_OK("modify", "g", "mode=received");
        LOCKSTEP_OK("modify", "history", "pause");
        LOCKSTEP_OK("apply", "history", "--once");
        LOCKSTEP_OK("apply", "books", "--once");
        disk_lose_power_at("*/history.db*");
        lsn_t applied = fault_run_assert_whole(&fault_run);
        cr_assert_leq(applied, fault_run_held_lsn("history"), "promise 1");
        published += killed && applied > 0;
        fault_run_end(&fault_run);
    }
    cr_assert_gt(published, 0);
}

/* The worst case: the queue's drop reaches the disk, and nothing of the target that need not. */
Test(disk_fault, rule_5_rows_and_progress_are_synced_together_before_a_drop)
{
    scene_seed(20260509);
    bool killed = true;
    for (long spared = 0; killed; spared++) {
        struct fault_run fault_run = {0};
        begin_with_books_fed(&fault_run);
        fault_run_put(&fault_run, "history", 3);
        LOCKSTEP_OK("apply", "books", "--once");
        killed =
            is_killed_at_sync(spared, ARGV(process_lockstep_path(), "apply", "history", "--once"));
        disk_lose_power_at("*/target.db*");
        LOCKSTEP_OK("failover", "g");
        ledger_assert_at(fault_run.ledger, 3);
        fault_run_end(&fault_run);
    }
}

Test(disk_fault, a_killed_modify_that_a_producer_has_followed_is_not_undone)
{
    scene_seed(20260510);
    const char *query = "SELECT count(*) FROM routes WHERE recvq = 'history'";
    int followed = 0;
    bool killed = true;
    for (long spared = 0; killed; spared++) {
        struct fault_run fault_run = {0};
        fault_run_begin(&fault_run);
        disk_share(true);
        LOCKSTEP_OK("modify", "books", "tables-=branches");
        killed = is_killed_at_sync(
            spared, ARGV(process_lockstep_path(), "modify", "history", "tables+=branches"));
        fault_run_write(&fault_run, 0, 3);
        bool routed = LOCKSTEP("put", "g", FAULT_RUN_INPUT).code == 0;
        disk_lose_power_at("*/lockstep.db*");
        cr_assert_eq(scene_query_int(fault_run.control, query), routed ? 2 : 1);
        followed += killed && routed;
        fault_run_end(&fault_run);
    }
    cr_assert_gt(followed, 0);
}

Test(disk_fault, a_full_disk_fails_a_command_and_harms_nothing)
{
    endure((struct hazard){arm_full_disk, disk_disarm, 1}, 20260503);
}

Test(disk_fault, an_io_error_fails_a_command_and_harms_nothing)
{
    endure((struct hazard){arm_error, disk_disarm, 1}, 20260504);
}
