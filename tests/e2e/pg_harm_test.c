/* Lockstep beside a live application, a pooler, and servers that keep it waiting. */
#include "tests/support/pg_server.h"
#include "tests/support/port.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(harm, .init = scene_enter, .fini = scene_leave);

#define COUNT "SELECT count(*) FROM t"
#define WAITERS "SELECT count(*) FROM pg_locks WHERE NOT granted"

static struct pg_server *server;
static const char *source;
static const char *target;

static void start_server(const char *config)
{
    server = pg_server_new(config);
    source = pg_server_url(server, "source");
    target = pg_server_url(server, "target");
    scene_sql(source, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
}

static void declare(const char *to)
{
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", to, "heartbeat_ms=50");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
}

static struct process *open_transaction(const char *statement)
{
    struct process *psql = process_start(ARGV(pg_server_program("psql"), "-XAt", source));
    process_send(psql, scene_format("BEGIN; %s; SELECT 'is open';\n", statement));
    AWAIT(strstr(process_out(psql), "is open") != NULL);
    return psql;
}

Test(harm, capture_is_no_synchronous_standby_and_its_slot_still_moves)
{
    start_server("synchronous_standby_names = '*'\nsynchronous_commit = local");
    declare(target);
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    struct process *writer =
        open_transaction("SET synchronous_commit = on; INSERT INTO t VALUES (2)");
    const char *lsn = scene_query(source, "SELECT pg_current_wal_insert_lsn()");
    process_send(writer, "COMMIT;\n");
    const char *is_confirmed = scene_format(
        "SELECT count(*) FROM pg_replication_slots WHERE confirmed_flush_lsn > '%s'", lsn);
    AWAIT(scene_query_int(source, is_confirmed) == 1);
    ASSERT_TEXT(
        scene_query(source, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"),
        "1");
    scene_sql(source, "INSERT INTO t VALUES (3)");
    AWAIT(scene_query_int(target, COUNT) == 3);
}

Test(harm, load_names_the_transactions_that_it_waits_for)
{
    start_server("max_prepared_transactions = 1");
    scene_sql(source, "BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'forgotten'");
    declare(target);
    struct process *load = LOCKSTEP_START("load", "g");
    AWAIT(strstr(process_err(load), "prepared transaction 'forgotten'") != NULL);
    /* A new slot waits twice: next for those that began during its first wait. */
    struct process *writer = open_transaction("INSERT INTO t VALUES (3)");
    const char *pid = scene_query(source, "SELECT pid FROM pg_stat_activity WHERE backend_xid IS "
                                          "NOT NULL AND application_name = 'psql'");
    scene_sql(source, "COMMIT PREPARED 'forgotten'");
    AWAIT(strstr(process_err(load), scene_format("transaction of process %s ", pid)) != NULL);
    process_wait(writer);
    cr_assert_eq(process_wait(load).code, 0);
    cr_assert_eq(scene_query_int(target, COUNT), 2);
}

/* Locking both tables in turn would close a cycle with the writer, whichever came first. */
Test(harm, tables_are_published_without_a_deadlock_for_the_application)
{
    start_server(NULL);
    scene_sql(source, "CREATE TABLE a (n int); CREATE TABLE b (n int); CREATE TABLE c (n int)");
    declare(target);
    LOCKSTEP_OK("modify", "g", "ddl=off");
    struct process *last = open_transaction("INSERT INTO c VALUES (1)");
    struct process *first = open_transaction("INSERT INTO b VALUES (1)");
    struct process *load = LOCKSTEP_START("load", "g");
    AWAIT(scene_query_int(source, WAITERS) == 1);
    process_send(last, "INSERT INTO a VALUES (1); COMMIT;\n");
    AWAIT(scene_query_int(source, WAITERS) == 2 || strstr(process_out(last), "COMMIT") != NULL);
    process_send(first, "COMMIT;\n");
    ASSERT_TEXT(process_wait(last).err, "");
    ASSERT_TEXT(process_wait(first).err, "");
    const struct outcome loaded = process_wait(load);
    cr_assert_eq(loaded.code, 0, "%s", loaded.err);
    ASSERT_TEXT(scene_query(target, "SELECT * FROM a, b, c"), "1|1|1");
}

Test(harm, only_a_command_makes_run_repeat_a_refused_load)
{
    start_server(NULL);
    scene_sql(target, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)");
    declare(target);
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(strstr(process_err(capture), "capturing for") != NULL);
    struct process *run = LOCKSTEP_START("run", "g", "--no-capture");
    AWAIT(strstr(process_err(run), "load g was refused") != NULL);
    for (int i = 0; i < 5; i++) {
        int64_t before = scene_query_int("lockstep.db", "SELECT generation FROM mcgparms");
        scene_sql(source, scene_format("CREATE TABLE n%d (id int PRIMARY KEY)", i));
        AWAIT(scene_query_int("lockstep.db", "SELECT generation FROM mcgparms") > before);
        LOCKSTEP_EXITS(1, "wait", "g");
    }
    cr_assert_null(strstr(strstr(process_err(run), "was refused"), "started load"));
    scene_sql(target, "DELETE FROM t");
    LOCKSTEP_OK("modify", "g", "agents=3");
    AWAIT(strstr(process_err(run), "copied table t") != NULL);
}

Test(harm, run_does_not_repeat_a_refused_load)
{
    start_server(NULL);
    scene_sql(target, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)");
    declare(target);
    struct process *run = LOCKSTEP_START("run", "g");
    AWAIT(strstr(process_err(run), "load g was refused") != NULL);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "wait", "g").err, "rows in table t");
    cr_assert_null(strstr(strstr(process_err(run), "was refused"), "already has rows"));
    scene_sql(target, "DELETE FROM t");
    LOCKSTEP_OK("load", "g");
    scene_sql(source, "INSERT INTO t VALUES (2)");
    AWAIT(scene_query_int(target, COUNT) == 2);
}

/* Gives the URL of its databases, but for their name. */
static const char *start_pgbouncer(void)
{
    int holder = -1;
    int port = port_reserve(&holder);
    int behind = pg_server_port(server);
    scene_write("users", "\"postgres\" \"\"\n");
    scene_write("pgbouncer.ini",
                scene_format("[databases]\n* = host=127.0.0.1 port=%d\n"
                             "shared = host=127.0.0.1 port=%d dbname=target pool_mode=transaction\n"
                             "[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"
                             "unix_socket_dir =\nauth_type = trust\nauth_file = users\n%s",
                             behind, behind, port, getuid() == 0 ? "user = postgres\n" : ""));
    struct process *pooler = process_start(ARGV("/usr/sbin/pgbouncer", "pgbouncer.ini"));
    AWAIT(strstr(process_err(pooler), "process up") != NULL);
    close(holder);
    return scene_format("postgresql://postgres@127.0.0.1:%d/", port);
}

Test(harm, a_pooler_serves_in_session_mode_and_is_refused_in_transaction_mode)
{
    start_server(NULL);
    const char *pooler = start_pgbouncer();
    declare(scene_format("%sshared", pooler));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g").err, "pool_mode = session");
    LOCKSTEP_OK("group", "drop", "g");

    if (scene_query_int(source, "SHOW server_version_num") >= 140000) {
        setenv("LOCKSTEP_CONTROL", scene_format("%spostgres", pooler), 1);
    }
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target",
                scene_format("%starget", pooler));
    LOCKSTEP_OK("queue", "add", "p", "--group", "g", "--tables", "*", "--store",
                scene_path("p.queue"));
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    scene_sql(source, "INSERT INTO t VALUES (2)");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    LOCKSTEP_EXITS(4, "run", "g");
    process_kill(run, SIGKILL);
    LOCKSTEP_OK("failover", "g");
    cr_assert_eq(scene_query_int(target, COUNT), 2);
}
