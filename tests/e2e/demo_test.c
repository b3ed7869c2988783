/* scripts/demo checks its own claims; these check that it does. */
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <glob.h>
#include <sys/stat.h>

TestSuite(demo, .init = scene_enter, .fini = scene_leave);

static struct outcome run_demo(const char *binary)
{
    struct outcome outcome = process_wait(process_start(
        ARGV("env", scene_format("LOCKSTEP_BIN=%s", binary),
             scene_format("TMPDIR=%s", scene_path(".")), scene_source("scripts/demo"))));
    glob_t left;
    cr_assert_eq(glob("lockstep-demo.*", 0, NULL, &left), GLOB_NOMATCH, "its folder is left");
    globfree(&left);
    return outcome;
}

Test(demo, tells_the_whole_story)
{
    struct outcome outcome = run_demo(process_lockstep_path());
    cr_assert_eq(outcome.code, 0, "%s%s", outcome.out, outcome.err);
    ASSERT_CONTAINS(outcome.out, "$ lockstep failover bank\n");
    ASSERT_CONTAINS(outcome.out, "Every claim held");
}

Test(demo, fails_when_nothing_is_replicated)
{
    scene_write("idler", "#!/bin/sh\nexit 0\n");
    cr_assert_eq(chmod("idler", S_IRWXU), 0);
    struct outcome outcome = run_demo(scene_path("idler"));
    cr_assert_eq(outcome.code, 1);
    ASSERT_CONTAINS(outcome.err, "FAILED: The books balance at LSN 100");
}
