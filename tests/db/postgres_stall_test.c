#include "db/postgres.h"
#include "db/postgres/cancel.h"
#include "db/stall.h"
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

TestSuite(stall, .init = scene_enter, .fini = scene_leave);

static struct error err;

static struct sql *must_open(const char *location)
{
    struct url url;
    ASSERT_OK(url_resolve(location, NULL, &url, &err), err);
    stall_set_limit(0);
    struct sql *db = postgres_open(&url, &(struct postgres_options){.application = "test"}, &err);
    url_free(&url);
    ASSERT_OK(db != NULL, err);
    return db;
}

Test(stall, a_server_that_works_is_waited_for_and_a_frozen_one_is_not)
{
    struct sql *db = must_open(pg_server_url(pg_server_new(NULL), "postgres"));
    ASSERT_OK(sql_script(db, "SELECT pg_sleep(4.5)", &err), err);

    /* More than the sockets hold, so that sending stalls too. */
    const size_t size = (size_t)32 << 20;
    char *large = calloc(size + 1, 1);
    cr_assert(large != NULL);
    memset(large, ' ', size);
    pid_t backend = postgres_backend_pid(db);
    kill(backend, SIGSTOP);
    bool ok = sql_script(db, large, &err);
    kill(backend, SIGCONT);
    free(large);
    cr_assert(!ok && err.kind == ERROR_UNAVAILABLE);
    ASSERT_CONTAINS(err.message, "no answer");
    sql_close(db);
}

/* As an application's attempts do, when nothing accepts them. */
static void fill_backlog(const struct pg_server *server)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/.s.PGSQL.%d",
             pg_server_directory(server), pg_server_port(server));
    for (bool has_room = true; has_room;) {
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        has_room = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
        cr_assert(has_room || errno == EAGAIN, "%s", strerror(errno));
        close(fd);
    }
}

Test(stall, a_refused_second_connection_is_a_sign_of_life_only_from_the_server)
{
    struct pg_server *server = pg_server_new("unix_socket_directories = '.'");
    scene_sql(pg_server_url(server, "postgres"), "CREATE ROLE ann LOGIN CONNECTION LIMIT 1");
    struct sql *db = must_open(scene_format("postgresql:///postgres?user=ann&host=%s&port=%d",
                                            pg_server_directory(server), pg_server_port(server)));
    ASSERT_OK(sql_script(db, "SELECT pg_sleep(4.5)", &err), err);

    const pid_t frozen[] = {pg_server_pid(server), postgres_backend_pid(db)};
    kill(frozen[0], SIGSTOP);
    kill(frozen[1], SIGSTOP);
    fill_backlog(server);
    bool ok = sql_script(db, "SELECT 1", &err);
    kill(frozen[0], SIGCONT);
    kill(frozen[1], SIGCONT);
    cr_assert(!ok && err.kind == ERROR_UNAVAILABLE);
    ASSERT_CONTAINS(err.message, "no answer");
    sql_close(db);
}

Test(stall, a_session_that_freezes_in_a_lock_wait_is_given_up_once_it_has_the_lock)
{
    const char *url = pg_server_url(pg_server_new(NULL), "postgres");
    struct sql *holder = must_open(url);
    struct sql *db = must_open(url);
    ASSERT_OK(sql_script(holder, "SELECT pg_advisory_lock(1)", &err), err);
    int sent = PQsendQuery(postgres_handle(db), "SELECT pg_advisory_lock(1)");
    AWAIT(scene_query_int(url, "SELECT count(*) FROM pg_stat_activity"
                               " WHERE wait_event_type = 'Lock'") == 1);
    kill(postgres_backend_pid(db), SIGSTOP);
    sql_close(holder);
    bool ok = postgres_expect(db, postgres_answer(db, sent), PGRES_TUPLES_OK, &err);
    kill(postgres_backend_pid(db), SIGCONT);
    cr_assert(!ok && err.kind == ERROR_UNAVAILABLE);
    ASSERT_CONTAINS(err.message, "no answer");
    sql_close(db);
}

Test(stall, a_cancel_does_not_wait_for_a_frozen_server)
{
    struct pg_server *server = pg_server_new(NULL);
    struct sql *db = must_open(pg_server_url(server, "postgres"));
    struct postgres_cancel *cancel = postgres_cancel_new(db);
    pid_t postmaster = pg_server_pid(server);
    int sent = PQsendQuery(postgres_handle(db), "SELECT pg_sleep(60)");
    kill(postmaster, SIGSTOP);
    postgres_cancel_request(cancel);
    postgres_cancel_free(cancel);
    kill(postmaster, SIGCONT);
    PGresult *result = postgres_answer(db, sent);
    ASSERT_CONTAINS(PQresultErrorMessage(result), "canceling statement");
    PQclear(result);
    sql_close(db);
}

Test(stall, a_commit_that_lacks_its_standby_is_named_and_lets_go_of_its_locks)
{
    struct pg_server *server =
        pg_server_new("synchronous_standby_names = 'gone'\nsynchronous_commit = local");
    const char *url = pg_server_url(server, "postgres");
    struct sql *db = must_open(url);
    ASSERT_OK(sql_script(db, "SET synchronous_commit = on", &err), err);
    cr_assert_not(sql_script(db, "CREATE TABLE public.t ()", &err));
    cr_assert(err.kind == ERROR_UNAVAILABLE);
    ASSERT_CONTAINS(err.message, "synchronous_standby_names is gone");
    sql_close(db);
    AWAIT(scene_query_int(url, "SELECT count(*) FROM pg_stat_activity"
                               " WHERE wait_event = 'SyncRep'") == 0);
}
