#include "coordinator/store/source_state.h"
#include "tests/support/control_scene.h"

TestSuite(load_gate, .init = control_scene_enter, .fini = control_scene_leave);

static struct error err;

static void claim_a_table(struct control *control)
{
    ASSERT_OK(
        control_begin(control, "g", SQL_WRITE, &err) &&
            control_finish(control, source_state_reroute(control, "g", true, &err), true, &err),
        err);
}

/* Such a source sends the table's changes at once, and they would arrive before its rows. */
Test(load_gate, stays_shut_for_a_table_that_was_claimed_during_a_load)
{
    struct control *control = control_scene_store();
    ASSERT_OK(control_begin(control, "g", SQL_WRITE, &err) &&
                  control_finish(control,
                                 sql_exec(control_sql(control),
                                          "UPDATE mcgparms SET source = 'postgresql:///source',"
                                          " source_identity = 'system 1', loaded_once = 1",
                                          NULL, &err),
                                 true, &err),
              err);
    claim_a_table(control);
    int64_t planned = scene_query_int(control_scene_url(), "SELECT load_requests FROM mcgparms");
    claim_a_table(control);
    ASSERT_OK(source_state_end_load(control, "g", planned, &err), err);
    cr_assert(control_scene_view()->load_due && control_scene_view()->queues[0].loading);
    ASSERT_OK(source_state_end_load(control, "g", planned + 1, &err), err);
    cr_assert(!control_scene_view()->load_due && !control_scene_view()->queues[0].loading);
}
