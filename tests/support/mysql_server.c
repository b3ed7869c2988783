#include "tests/support/mysql_server.h"

#include "tests/support/port.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <string.h>

static bool is_ready(struct process *server)
{
    cr_assert(process_running(server), "MySQL has ended:\n%s", process_err(server));
    return strstr(process_err(server), "ready for connections") != NULL;
}

int mysql_server_start(void)
{
    int held_to_the_end;
    int port = port_reserve(&held_to_the_end);
    struct process *server = process_start(
        ARGV(scene_source("scripts/mysql-server"), "mysql", scene_format("%d", port)));
    AWAIT(is_ready(server));
    return port;
}

const char *mysql_server_client(void)
{
    return scene_source("build/tools/mysql/bin/mysql");
}
