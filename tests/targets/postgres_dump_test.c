#include "db/postgres.h"
#include "db/stall.h"
#include "targets/postgres/dump.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

TestSuite(dump, .init = scene_enter, .fini = scene_leave);

static struct url url;
static struct error err;

static void *dump_schema(void *db)
{
    return pg_dump_schema(db, &url, false, &err);
}

Test(dump, pg_dump_is_ended_when_its_server_stops_answering)
{
    struct pg_server *server = pg_server_new("max_prepared_transactions = 1");
    const char *location = pg_server_url(server, "app");
    scene_sql(location, "CREATE TABLE public.t ()");
    scene_sql(location, "BEGIN; LOCK public.t; PREPARE TRANSACTION 'in the way'");
    ASSERT_OK(url_resolve(location, NULL, &url, &err), err);
    stall_set_limit(0);
    struct sql *db = postgres_open(&url, &(struct postgres_options){0}, &err);
    ASSERT_OK(db != NULL, err);

    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, dump_schema, db), 0);
    AWAIT(scene_query_int(location, "SELECT count(*) FROM pg_locks WHERE NOT granted") == 1);
    pid_t postmaster = pg_server_pid(server);
    kill(postmaster, SIGSTOP);
    void *script = NULL;
    pthread_join(thread, &script);
    kill(postmaster, SIGCONT);
    cr_assert(script == NULL && err.kind == ERROR_UNAVAILABLE, "%s", err.message);
    ASSERT_CONTAINS(err.message, "pg_dump");
    ASSERT_CONTAINS(err.message, "no answer");
    sql_close(db);
    url_free(&url);
}
