#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <string.h>

static void enter(void)
{
    scene_enter();
    scene_sql("target.db", "CREATE TABLE ta (id INTEGER PRIMARY KEY); CREATE TABLE tb (id)");
    LOCKSTEP_OK("group", "create", "g", "--target", "target.db");
    LOCKSTEP_OK("queue", "add", "a", "--group", "g", "--tables", "ta");
    LOCKSTEP_OK("queue", "add", "b", "--group", "g", "--tables", "tb");
    scene_write("in.jsonl", "{\"lsn\": 10, \"changes\": [{\"op\": \"insert\", \"table\": \"ta\","
                            " \"row\": {\"id\": 1}}]}\n");
}

TestSuite(wait, .init = enter, .fini = scene_leave);

static const char *time_out(const char *name)
{
    return LOCKSTEP_EXITS(5, "wait", name, "--timeout", "0.01").err;
}

Test(wait, returns_once_everything_enqueued_is_in_the_target)
{
    ASSERT_CONTAINS(LOCKSTEP_OK("wait", "g").out, "nothing");
    LOCKSTEP_OK("put", "g", "in.jsonl");
    struct process *waiter = LOCKSTEP_START("wait", "g");
    LOCKSTEP_START("apply", "a");
    LOCKSTEP_START("apply", "b");
    struct outcome outcome = process_wait(waiter);
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
    ASSERT_CONTAINS(outcome.out, "LSN 10");
    cr_assert_eq(scene_query_int("target.db", "SELECT count(*) FROM ta"), 1);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(5, "wait", "a", "--lsn", "0/B", "--timeout", "0").err,
                    "received only through LSN 10");
}

Test(wait, a_timeout_says_who_holds_it_back)
{
    LOCKSTEP_OK("put", "a", "in.jsonl");
    LOCKSTEP_OK("wait", "b");
    ASSERT_CONTAINS(time_out("a"), "it has no applier");
    LOCKSTEP_START("apply", "a");
    AWAIT(strstr(time_out("a"), "waits for queue b") != NULL);
    ASSERT_CONTAINS(time_out("g"), "queue b has applied through LSN 0 of 10");
    LOCKSTEP_OK("modify", "a", "pause");
    ASSERT_CONTAINS(time_out("a"), "lockstep modify a resume");
}

Test(wait, an_unknown_name_is_bad_input)
{
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "wait", "nobody").err, "nobody");
}
