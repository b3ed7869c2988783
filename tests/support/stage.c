#include "tests/support/stage.h"

#include "base/buf.h"
#include "db/postgres.h"

static struct pg_server *server;
static const char *target;
static struct buf input;
static int last_lsn;

void stage_enter(void)
{
    scene_enter();
    server = pg_server_new("deadlock_timeout = 100ms");
    target = stage_url("target");
    scene_sql(target, "DO $$ BEGIN FOR i IN 0..3 LOOP EXECUTE format("
                      "'CREATE TABLE t%1$s (id int PRIMARY KEY, n int);"
                      " INSERT INTO t%1$s SELECT generate_series(1, 20), 0', i); END LOOP; END $$");
}

void stage_leave(void)
{
    buf_free(&input);
    scene_leave();
}

const char *stage_url(const char *database)
{
    return pg_server_url(server, database);
}

const char *stage_target(void)
{
    return target;
}

int64_t stage_number(const char *query)
{
    return scene_query_int(target, query);
}

void stage_create(const char *url, const char *const *table_lists)
{
    LOCKSTEP_OK("group", "create", "g", "--target", url, "mode=received", "commit_order=any");
    for (int i = 0; table_lists[i] != NULL; i++) {
        LOCKSTEP_OK("queue", "add", scene_format("q%d", i), "--group", "g", "--tables",
                    table_lists[i]);
    }
}

void stage_check(const char *table, const char *condition)
{
    scene_sql(target, scene_format("CREATE FUNCTION check_%s(n int) RETURNS bool LANGUAGE plpgsql"
                                   " AS $$ BEGIN RETURN %s; END $$;"
                                   "ALTER TABLE %s ADD CHECK (check_%s(n)) NOT VALID",
                                   table, condition, table, table));
}

void stage_insert(const char *table, int id)
{
    buf_add_format(&input,
                   "{\"lsn\":%d,\"changes\":[{\"op\":\"insert\",\"table\":\"%s\","
                   "\"row\":{\"id\":%d,\"n\":0}}]}\n",
                   ++last_lsn, table, id);
}

void stage_update(const char *table, int id, int n)
{
    buf_add_format(&input,
                   "{\"lsn\":%d,\"changes\":[{\"op\":\"update\",\"table\":\"%s\","
                   "\"key\":{\"id\":%d},\"row\":{\"n\":%d}}]}\n",
                   ++last_lsn, table, id, n);
}

void stage_put(void)
{
    scene_write("input", buf_text(&input));
    buf_free(&input);
    LOCKSTEP_OK("put", "g", "input");
}

struct sql *stage_hold(const char *statements)
{
    struct error err;
    struct url url;
    ASSERT_OK(url_resolve(target, NULL, &url, &err), err);
    struct postgres_options options = {
        .application = "holder",
        .connect_timeout_ms = 60000,
        .settings = "SET search_path = public; SET deadlock_timeout = '1h'",
    };
    struct sql *holder = postgres_open(&url, &options, &err);
    url_free(&url);
    ASSERT_OK(holder != NULL && sql_script(holder, scene_format("BEGIN; %s", statements), &err),
              err);
    return holder;
}

void stage_release(struct sql *holder)
{
    sql_close(holder);
}

int64_t stage_connections(const char *condition)
{
    return stage_number(scene_format("SELECT count(*) FROM pg_stat_activity"
                                     " WHERE application_name LIKE 'lockstep%%' AND %s",
                                     condition));
}
