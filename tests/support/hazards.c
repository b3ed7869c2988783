#include "tests/support/hazards.h"

#include "base/mem.h"
#include "tests/support/disk.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* About as many as a command makes. */
static const uint64_t operation_counts[] = {[DISK_READ] = 120, [DISK_WRITE] = 50, [DISK_SYNC] = 9};

/* An applier pauses longer after each failure. */
#define MAX_FAILURES 5

static const char *reached = "\n"; /* Names, each between two newlines. */
static const char *spared_points;
static bool crashes_again; /* Every command dies at every point, and not only the first there. */

static void arm_crash(int attempt)
{
    if (attempt == 0) {
        scene_write(CRASH_LOG, crashes_again ? "" : reached);
    }
    spared_points = scene_read(CRASH_LOG);
    cr_assert(setenv(CRASH_LOG_VARIABLE, scene_path(CRASH_LOG), 1) == 0);
}

static bool settle_crash(void)
{
    unsetenv(CRASH_LOG_VARIABLE);
    const char *names = scene_read(CRASH_LOG) + strlen(spared_points);
    reached = scene_format("%s%s", reached, names);
    if (scene_random(2) == 0) {
        disk_lose_power();
    }
    return names[0] != '\0';
}

struct hazard hazard_crashes(void)
{
    crashes_again = scene_setting("TEST_FAULT_ROUNDS", 1) > 1;
    return (struct hazard){arm_crash, settle_crash, 128 + SIGKILL};
}

const char *hazard_points_reached(void)
{
    return reached;
}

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

struct hazard hazard_power_loss(void)
{
    return (struct hazard){arm_power_loss, settle_power_loss, 128 + SIGKILL};
}

struct hazard hazard_full_disk(void)
{
    return (struct hazard){arm_full_disk, disk_disarm, 1};
}

struct hazard hazard_io_errors(void)
{
    return (struct hazard){arm_error, disk_disarm, 1};
}

int hazard_files_set_back(void)
{
    return files_set_back;
}
