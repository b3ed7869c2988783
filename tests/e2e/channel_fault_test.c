/* The stories of the fault tests, with every producer sending over a channel. */
#include "tests/support/hazards.h"
#include "tests/support/story.h"

TestSuite(channel_fault, .init = scene_enter, .fini = scene_leave);

static void endure(void (*story)(struct fault_run *), struct fault_run fault_run)
{
    fault_run.over_channel = true;
    story(&fault_run);
    cr_assert_gt(fault_run.blows, 0);
}

Test(channel_fault, nothing_that_serve_acknowledged_is_lost)
{
    scene_seed(20260514);
    endure(story_fed, (struct fault_run){.hazard = hazard_power_loss()});
    cr_assert_gt(hazard_files_set_back(), 0);
    if (scene_setting("TEST_FAULT_ROUNDS", 1) > 1) {
        endure(story_fed, (struct fault_run){.hazard = hazard_io_errors()});
        endure(story_captured,
               (struct fault_run){.source = "source.db", .hazard = hazard_crashes()});
        ASSERT_CONTAINS(hazard_points_reached(), "\nput.appended\n");
    }
}
