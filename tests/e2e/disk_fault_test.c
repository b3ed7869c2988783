/* Power losses, a full disk and I/O errors, at random reads, writes and syncs of the control store,
 * the queues and a SQLite target. */
#include "tests/support/disk.h"
#include "tests/support/hazards.h"
#include "tests/support/story.h"

#include <signal.h>

TestSuite(disk_fault, .init = scene_enter, .fini = scene_leave);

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
    endure(hazard_power_loss(), 20260502);
    cr_assert_gt(hazard_files_set_back(), 0);
    cr_log_info("%d files lost writes", hazard_files_set_back());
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
        cr_assert_leq(applied, fault_run_held_lsn(&fault_run, "history"), "promise 1");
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
    endure(hazard_full_disk(), 20260503);
}

Test(disk_fault, an_io_error_fails_a_command_and_harms_nothing)
{
    endure(hazard_io_errors(), 20260504);
}
