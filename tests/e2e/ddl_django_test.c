/* Django migrates a source that was empty, and then runs at the target. */
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <unistd.h>

TestSuite(ddl_django, .init = scene_enter, .fini = scene_leave);

static const char postgres_schema[] =
    "SELECT concat_ws(' ', table_name, column_name, udt_name, character_maximum_length,"
    " is_nullable, column_default, is_identity) FROM information_schema.columns"
    " WHERE table_schema = 'public'"
    " UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'"
    " UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint"
    " WHERE connamespace = 'public'::regnamespace"
    " UNION ALL SELECT sequencename || data_type FROM pg_sequences WHERE schemaname = 'public'"
    " ORDER BY 1";

static const char sqlite_schema[] =
    "SELECT replace(sql, '\"', '') FROM sqlite_schema WHERE sql IS NOT NULL"
    " AND name NOT LIKE 'lockstep%' AND name NOT LIKE 'sqlite%' ORDER BY name";

/* Debian's modules are for Debian's Python, whichever one is first on PATH. */
static const char *run_app(const char *command, const char *database)
{
    struct process *app = process_start(
        ARGV("/usr/bin/python3", "-B", scene_data("django/app.py"), command, database));
    return process_expect(process_wait(app), 0, __FILE__, __LINE__).out;
}

static struct process *follow(const char *source, const char *target)
{
    LOCKSTEP_OK("group", "create", "site", "--source", source, "--target", target);
    LOCKSTEP_OK("queue", "add", "users", "--group", "site", "--tables", "auth_*");
    LOCKSTEP_OK("queue", "add", "visits", "--group", "site", "--tables", "shop_visit");
    LOCKSTEP_OK("queue", "add", "rest", "--group", "site", "--tables", "*");
    struct process *run = LOCKSTEP_START("run", "site");
    LOCKSTEP_OK("wait", "site", "--timeout", "60");
    return run;
}

static const char *migrate(const char *source)
{
    const char *data = run_app("migrate", source);
    ASSERT_CONTAINS(data, "\"username\": \"second\"");
    cr_assert_gt(scene_query_int(source, "SELECT count(*) FROM shop_visit WHERE path = '/'"), 0);
    LOCKSTEP_OK("wait", "site", "--timeout", "60");
    return data;
}

static void recover(const char *target, const char *data)
{
    LOCKSTEP_OK("failover", "site");
    ASSERT_TEXT(run_app("recover", target), data);
    ASSERT_TEXT(scene_query(target, "SELECT username FROM auth_user JOIN shop_order"
                                    " ON buyer_id = auth_user.id ORDER BY shop_order.id"),
                "second\nthird");
}

Test(ddl_django, on_postgresql)
{
    struct pg_server *server = pg_server_new(NULL);
    const char *source = pg_server_url(server, "site");
    const char *target = pg_server_url(pg_server_new(NULL), "site");
    follow(source, target);
    const char *data = migrate(source);
    const char *schema = scene_query(source, postgres_schema);
    pg_server_crash(server);
    recover(target, data);
    ASSERT_TEXT(scene_query(target, postgres_schema), schema);
}

Test(ddl_django, on_sqlite)
{
    scene_sql("source.db", "PRAGMA journal_mode = WAL");
    struct process *run = follow("source.db", "target.db");
    const char *data = migrate("source.db");
    const char *schema = scene_query("source.db", sqlite_schema);
    process_kill(run, SIGKILL);
    cr_assert_eq(unlink("source.db"), 0);
    recover("target.db", data);
    ASSERT_TEXT(scene_query("target.db", sqlite_schema), schema);
}
