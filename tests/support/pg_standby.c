#include "tests/support/pg_standby.h"

#include "tests/support/scene.h"

#include <signal.h>
#include <string.h>

static const char *admin(struct pg_server *server)
{
    return pg_server_url(server, "postgres");
}

void pg_standby_configure(struct pg_server *server, const char *setting, const char *value)
{
    scene_sql(admin(server), scene_format("ALTER SYSTEM SET %s = '%s'", setting, value));
    scene_sql(admin(server), "SELECT pg_reload_conf()");
    const char *query = scene_format("SELECT current_setting('%s')", setting);
    AWAIT(strcmp(scene_query(admin(server), query), value) == 0);
}

void pg_standby_await_replay(struct pg_server *primary, struct pg_server *standby)
{
    const char *query =
        scene_format("SELECT (pg_last_wal_replay_lsn() >= '%s')::int",
                     scene_query(admin(primary), "SELECT pg_current_wal_flush_lsn()"));
    AWAIT(scene_query_int(admin(standby), query) == 1);
}

pid_t pg_standby_freeze(struct pg_server *standby)
{
    pid_t pid = (pid_t)scene_query_int(admin(standby), "SELECT pid FROM pg_stat_wal_receiver");
    cr_assert(pid > 0 && kill(pid, SIGSTOP) == 0);
    return pid;
}

const char *pg_standby_url(struct pg_server *first, struct pg_server *second, const char *database)
{
    return scene_format(
        "postgresql://postgres@127.0.0.1:%d,127.0.0.1:%d/%s?target_session_attrs=read-write",
        pg_server_port(first), pg_server_port(second), database);
}
