/* Kills real processes at every crash point in the source, often with a power loss after. */
#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "tests/support/disk.h"
#include "tests/support/pg_server.h"
#include "tests/support/story.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define LOG "crashes"
#define LOG_VARIABLE "TEST_CRASH_LOG"

TestSuite(crash, .init = scene_enter, .fini = scene_leave);

static const char *reached = "\n"; /* Names, each between two newlines. */
static const char *spared;
static bool crashes_again; /* Every command dies at every point, and not only the first there. */

static void arm(int attempt)
{
    if (attempt == 0) {
        scene_write(LOG, crashes_again ? "" : reached);
    }
    spared = scene_read(LOG);
    cr_assert(setenv(LOG_VARIABLE, scene_path(LOG), 1) == 0);
}

static bool settle(void)
{
    unsetenv(LOG_VARIABLE);
    const char *names = scene_read(LOG) + strlen(spared);
    reached = scene_format("%s%s", reached, names);
    if (scene_random(2) == 0) {
        disk_lose_power();
    }
    return names[0] != '\0';
}

static struct fault_run fault_run_new(void)
{
    scene_seed(20260501);
    crashes_again = scene_setting("TEST_FAULT_ROUNDS", 1) > 1;
    return (struct fault_run){.hazard = {arm, settle, 128 + SIGKILL}};
}

/* Of the points in the source, those whose names do, or do not, match `names`; without those in
 * folders named `skipped`. */
static void assert_reached(const char *grep, const char *skipped)
{
    const char *script =
        "cd \"$0\"; grep -rhoP '(?<=CRASH_POINT\\(\")[^\"]+' --include='*.c' --exclude-dir=build"
        " --exclude-dir=tests --exclude-dir=\"$2\" . | grep $1 '^(capture|load)\\.'";
    struct process *search =
        process_start(ARGV("sh", "-c", script, scene_source(""), grep, skipped));
    const char *names = process_expect(process_wait(search), 0, __FILE__, __LINE__).out;
    int count = 0;
    for (const char *end; (end = strchr(names, '\n')) != NULL; names = end + 1, count++) {
        int size = (int)(end - names);
        cr_expect(strstr(reached, scene_format("\n%.*s\n", size, names)) != NULL,
                  "crash point %.*s was never reached", size, names);
    }
    cr_log_info("%d crash points", count);
}

Test(crash, in_put_apply_prune_modify_and_failover)
{
    struct fault_run fault_run = fault_run_new();
    story_fed(&fault_run);
    assert_reached("-Ev", "postgres");
}

Test(crash, in_capture_and_load_from_sqlite)
{
    struct fault_run fault_run = fault_run_new();
    fault_run.source = "source.db";
    fault_run.awaits_trim = true;
    story_captured(&fault_run);
    assert_reached("-E", "postgres");
}

Test(crash, in_capture_load_apply_and_failover_on_postgresql)
{
    struct fault_run fault_run = fault_run_new();
    struct pg_server *server = pg_server_new(NULL);
    fault_run.source = pg_server_url(server, "source");
    fault_run.target = pg_server_url(server, "target");
    story_captured(&fault_run);
    assert_reached("-E", "sqlite");
}
