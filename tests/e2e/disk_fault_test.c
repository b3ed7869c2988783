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
        struct drill fed = {.hazard = hazard};
        story_fed(&fed);
        struct drill captured = {.hazard = hazard, .source = scene_format("source%ld.db", round)};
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

Test(disk_fault, a_full_disk_fails_a_command_and_harms_nothing)
{
    endure((struct hazard){arm_full_disk, disk_disarm, 1}, 20260503);
}

Test(disk_fault, an_io_error_fails_a_command_and_harms_nothing)
{
    endure((struct hazard){arm_error, disk_disarm, 1}, 20260504);
}
