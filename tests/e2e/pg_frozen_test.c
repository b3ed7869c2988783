#include "base/mem.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>

TestSuite(pg_frozen, .init = scene_enter, .fini = scene_leave);

Test(pg_frozen, commands_give_up_a_frozen_source_and_work_once_it_thaws)
{
    struct pg_server *server = pg_server_new(NULL);
    const char *source = pg_server_url(server, "postgres");
    scene_sql(source, "CREATE TABLE t (id int PRIMARY KEY)");
    for (const char *const *group = ARGV("g", "h"); *group != NULL; group++) {
        LOCKSTEP_OK("group", "create", *group, "--source", source, "--target",
                    scene_format("%s.db", *group));
        LOCKSTEP_OK("queue", "add", scene_format("%s_all", *group), "--group", *group, "--tables",
                    "*");
    }
    LOCKSTEP_OK("load", "g");

    kill(pg_server_pid(server), SIGSTOP);
    struct process *commands[] = {LOCKSTEP_START("check", "h"), LOCKSTEP_START("load", "h"),
                                  LOCKSTEP_START("group", "drop", "g")};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct outcome outcome = process_expect(process_wait(commands[i]), 1, __FILE__, __LINE__);
        ASSERT_CONTAINS(scene_format("%s%s", outcome.out, outcome.err), "timeout expired");
    }
    kill(pg_server_pid(server), SIGCONT);

    LOCKSTEP_OK("group", "drop", "g");
    LOCKSTEP_OK("load", "h");
}
