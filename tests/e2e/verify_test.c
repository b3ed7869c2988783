/* Each scenario runs for all four pairs of source and target, in SQL that both dialects accept. */
#include "base/mem.h"
#include "tests/support/freeze.h"
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <string.h>

static const char *source;
static const char *target;
static struct process *run;

TestSuite(verify, .init = scene_enter, .fini = scene_leave);

static void at_source(const char *sql)
{
    scene_sql(source, sql);
}

static void at_target(const char *sql)
{
    scene_sql(target, sql);
}

static void catch_up(void)
{
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
}

/* The target is made by hand: it has a column, a unique index and a foreign key of its own. */
static void start(bool from_postgres, bool to_postgres)
{
    struct pg_server *server = from_postgres || to_postgres ? pg_server_new(NULL) : NULL;
    source = from_postgres ? pg_server_url(server, "source") : "source.db";
    target = to_postgres ? pg_server_url(server, "target") : "target.db";
    at_source("CREATE TABLE people (id integer PRIMARY KEY, email text UNIQUE, score integer);"
              "CREATE TABLE pets (id integer PRIMARY KEY, owner integer);"
              "CREATE TABLE notes (body text, n integer);"
              "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 300)"
              " INSERT INTO people SELECT n, 'p' || n, 0 FROM s;"
              "INSERT INTO pets VALUES (1, 1), (2, 2);"
              "INSERT INTO notes VALUES ('twin', 1), ('twin', 1), ('twin', 1), (NULL, NULL)");
    at_target("CREATE TABLE people (mine text DEFAULT 'new', score integer, email text UNIQUE,"
              " id integer PRIMARY KEY);"
              "CREATE TABLE pets (id integer PRIMARY KEY,"
              " owner integer REFERENCES people (id) ON DELETE CASCADE);"
              "CREATE TABLE notes (body text, n integer)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=20",
                "ignore_objects=constraint:pets.*");
    LOCKSTEP_OK("queue", "add", "main", "--group", "g", "--tables", "people,notes");
    LOCKSTEP_OK("queue", "add", "rest", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    run = LOCKSTEP_START("run", "g");
    catch_up();
}

static void assert_equal(void)
{
    static const char *const queries[] = {
        "SELECT id, email, score FROM people ORDER BY id",
        "SELECT * FROM pets ORDER BY id",
        "SELECT * FROM notes ORDER BY n NULLS FIRST, body NULLS FIRST",
    };
    catch_up();
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        ASSERT_TEXT(scene_query(target, queries[i]), scene_query(source, queries[i]));
    }
}

static void finds_and_mends_each_kind(void)
{
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g").out, "3 tables, 306 rows");
    at_target("UPDATE people SET mine = 'kept', email = NULL WHERE id = 1;"
              "UPDATE people SET email = 'p1', score = 9 WHERE id = 2;"
              "UPDATE people SET email = 'p2' WHERE id = 1;"
              "DELETE FROM people WHERE id = 30;"
              "INSERT INTO people (id, email) VALUES (999, 'p30');"
              "DELETE FROM notes; INSERT INTO notes VALUES ('twin', 1), ('', NULL), ('', NULL)");
    const char *found = LOCKSTEP_EXITS(3, "verify", "g", "--json").out;
    ASSERT_FIELD(found, "equal", "false");
    ASSERT_FIELD(found, "tables.0.missing", "3");
    ASSERT_FIELD(found, "tables.0.extra", "2");
    ASSERT_FIELD(found, "tables.1.changed", "2");
    ASSERT_FIELD(found, "tables.1.differences.1.key.id", "2");
    ASSERT_FIELD(found, "tables.1.differences.1.columns.0", "email");
    ASSERT_FIELD(found, "tables.1.differences.1.columns.1", "score");
    ASSERT_FIELD(found, "tables.1.differences.2.kind", "missing");
    ASSERT_FIELD(found, "tables.1.differences.2.key.id", "30");
    ASSERT_FIELD(found, "tables.1.differences.3.kind", "extra");
    ASSERT_FIELD(found, "tables.2.equal", "true");
    LOCKSTEP_OK("verify", "g", "--tables", "pet*");

    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g", "--repair").out,
                    "table people: repaired 1 missing, 1 extra, 2 changed");
    assert_equal();
    ASSERT_TEXT(scene_query(target, "SELECT mine FROM people WHERE id IN (1, 30) ORDER BY id"),
                "kept\nnew");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT count(change), min(is_applied) FROM exceptions"
                                           " WHERE reason = 'repaired' AND table_name = 'people'"),
                "4|1");
}

static void stop_main_queue(void)
{
    at_target("DELETE FROM people WHERE id = 7");
    at_source("UPDATE people SET score = score + 1 WHERE id = 7");
    AWAIT(scene_query_int("lockstep.db", "SELECT max(stopped) FROM mcgsync") == 1);
}

static void frees_a_stopped_queue(void)
{
    stop_main_queue();
    at_source("INSERT INTO notes VALUES ('behind the stop', 5); DELETE FROM people WHERE id = 8;"
              "INSERT INTO pets VALUES (3, 3)");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g").err, "lockstep verify g --repair");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g", "--repair", "--tables", "people").err,
                    "leave out --tables");
    LOCKSTEP_EXITS(3, "verify", "g", "--repair", "--tables", "pets");
    ASSERT_TEXT(scene_query(target, "SELECT count(*) FROM pets WHERE id = 3"), "0");
    ASSERT_FIELD(LOCKSTEP_OK("verify", "g", "--repair", "--json").out, "resumed.0", "main");
    at_source("UPDATE people SET score = 70 WHERE id = 7");
    assert_equal();
    LOCKSTEP_OK("failover", "g", "--dry-run");
}

static void write_while_running(struct process *process)
{
    for (int i = 0; process_running(process); i++) {
        at_source(scene_format("BEGIN; UPDATE people SET score = score + 1 WHERE id = %d;"
                               "INSERT INTO notes VALUES ('live', %d); COMMIT",
                               100 + i % 100, i % 3));
    }
}

static void mends_under_writes_and_clears_diverged(void)
{
    LOCKSTEP_OK("modify", "g", "conflict=ignore");
    at_target("DELETE FROM people WHERE id BETWEEN 100 AND 250");
    at_source("UPDATE people SET score = 1 WHERE id = 250");
    catch_up();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g").out, "and 51 more; at most 100");
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g", "--tables", "pets").out, "still diverged");

    struct process *repair = LOCKSTEP_START("verify", "g", "--repair");
    write_while_running(repair);
    process_expect(process_wait(repair), 0, __FILE__, __LINE__);
    assert_equal();
    LOCKSTEP_OK("verify", "g");
    LOCKSTEP_OK("failover", "g", "--dry-run");
}

static void compares_after_a_failover(void)
{
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
    LOCKSTEP_OK("failover", "g");
    LOCKSTEP_OK("verify", "g");
    at_source("DELETE FROM pets WHERE id = 3");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g").err, "failed over at LSN");
    LOCKSTEP_EXITS(2, "verify", "g", "--repair");

    at_target("DROP TABLE pets; ALTER TABLE notes DROP COLUMN n");
    const char *found = LOCKSTEP_EXITS(3, "verify", "g", "--json").out;
    ASSERT_CONTAINS(report_field(found, "tables.0.problem"), "has no column \"n\"");
    ASSERT_FIELD(found, "tables.1.equal", "true");
    ASSERT_CONTAINS(report_field(found, "tables.2.problem"), "has no table \"pets\"");
}

static void run_scenarios(bool from_postgres, bool to_postgres)
{
    start(from_postgres, to_postgres);
    finds_and_mends_each_kind();
    frees_a_stopped_queue();
    mends_under_writes_and_clears_diverged();
    compares_after_a_failover();
}

Test(verify, sqlite_to_sqlite)
{
    run_scenarios(false, false);
}

Test(verify, sqlite_to_postgresql)
{
    run_scenarios(false, true);
}

Test(verify, postgresql_to_sqlite)
{
    run_scenarios(true, false);
}

Test(verify, postgresql_to_postgresql)
{
    run_scenarios(true, true);
}

/* Keeps statements on `table` waiting until the process is ended. */
static struct process *lock_table(const char *url, const char *table, const char *mode)
{
    struct process *client = process_start(ARGV(pg_server_program("psql"), "-X", url));
    process_send(client, scene_format("BEGIN; LOCK %s IN %s MODE;\n", table, mode));
    AWAIT(scene_query_int(url, "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LOCK%'"
                               " AND application_name = 'psql' AND state LIKE 'idle in%'") == 1);
    return client;
}

static void await_lock_wait(void)
{
    AWAIT(scene_query_int(source, "SELECT count(*) FROM pg_locks WHERE NOT granted"
                                  " AND locktype = 'relation'") > 0);
}

Test(verify, a_killed_repair_holds_nothing_and_can_be_repeated)
{
    start(true, true);
    /* So that the other queue goes on beside the stopped one. */
    LOCKSTEP_OK("modify", "g", "mode=received");
    at_target("DELETE FROM notes");
    stop_main_queue();
    struct process *client = lock_table(target, "people", "SHARE");
    struct process *repair = LOCKSTEP_START("verify", "g", "--repair");
    await_lock_wait();
    process_kill(repair, SIGKILL);
    at_source("INSERT INTO pets VALUES (3, 3)");
    AWAIT(scene_query_int(target, "SELECT count(*) FROM pets") == 3);
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM notes"), 0);
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT max(is_applied) FROM exceptions"), "0");
    /* The server may now carry out all that it was sent, the commit included. */
    process_wait(client);
    AWAIT(scene_query_int(target, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") ==
          0);
    LOCKSTEP_OK("verify", "g", "--repair");
    assert_equal();
}

Test(verify, apply_goes_on_meanwhile_and_a_later_divergence_stands)
{
    start(true, false);
    LOCKSTEP_OK("modify", "g", "conflict=ignore");
    at_target("DELETE FROM people WHERE id = 9");
    at_source("DELETE FROM people WHERE id = 9");
    catch_up();

    /* The feed is halted so that verify, having its snapshot, waits until the lock is in place. */
    cr_assert_eq(process_kill(run, SIGTERM).code, 0);
    LOCKSTEP_START("run", "g", "--no-capture");
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(strstr(process_err(capture), "capturing for") != NULL); /* Past the set-up's lock. */
    catch_up();
    freeze(process_pid(capture));
    struct process *verify = LOCKSTEP_START("verify", "g");
    AWAIT(scene_query_int("lockstep.db", "SELECT hold_kind = 'at' FROM mcgparms") == 1);
    struct process *client = lock_table(source, "pets", "ACCESS EXCLUSIVE");
    kill(process_pid(capture), SIGCONT);
    await_lock_wait();

    at_target("DELETE FROM people WHERE id = 10");
    at_source("DELETE FROM people WHERE id = 10");
    catch_up();
    process_wait(client);
    ASSERT_CONTAINS(process_expect(process_wait(verify), 0, __FILE__, __LINE__).out,
                    "still diverged");
    LOCKSTEP_EXITS(3, "failover", "g", "--dry-run");
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g").out, "no longer diverged");
    LOCKSTEP_OK("failover", "g", "--dry-run");
}

Test(verify, values_are_compared_as_stored)
{
    source = "source.db";
    target = pg_server_url(pg_server_new(NULL), "postgres");
    at_source(
        "CREATE TABLE t (k text COLLATE NOCASE PRIMARY KEY, at text, yes integer, f real,"
        " n, j text, b blob, c text, u text);"
        "INSERT INTO t VALUES ('a', '2026-01-02T03:04:05Z', 1, 0.1, 1.5, '{\"b\":1,  \"a\":2}',"
        " x'00ff', 'x', 'A0EEBC999C0B4EF8BB6D6BB9BD380A11'),"
        " ('B\\\"', NULL, 0, 1e999, 7, '[]', x'', '', NULL),"
        " (NULL, NULL, 0, 1e-7, '1e2', 'null', 'text', NULL, NULL),"
        " (NULL, NULL, 0, 3, NULL, NULL, NULL, NULL, NULL)");
    at_target(
        "CREATE TABLE t (k text, at timestamptz, yes boolean, f real, n numeric(8,2), j jsonb,"
        " b bytea, c char(4), u uuid, twice real GENERATED ALWAYS AS (f * 2) STORED)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=20",
                "ignore_objects=index:*");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_START("run", "g");
    catch_up();
    LOCKSTEP_OK("verify", "g");

    at_target("UPDATE t SET at = at + '1 microsecond', n = n + 0.01");
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g", "--repair").out, "{\"k\":\"a\"}  in at, n");
    ASSERT_TEXT(scene_query(target, "SELECT sum(n) FROM t"), "108.50");

    at_source("UPDATE t SET u = 'no uuid' WHERE k = 'a'");
    AWAIT(scene_query_int("lockstep.db", "SELECT max(stopped) FROM mcgsync") == 1);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g", "--repair").err, "no uuid");
    at_source("UPDATE t SET u = NULL");
    LOCKSTEP_OK("verify", "g", "--repair");
    cr_assert_eq(scene_query_int(target, "SELECT count(u) FROM t"), 0);
}

Test(verify, sqlite_affinities_raise_no_false_alarm)
{
    source = "source.db";
    target = "target.db";
    at_source(
        "CREATE TABLE t (a, b, c, d, e);"
        "WITH v (x) AS (VALUES (1), (1.0), (-0.0), (0.1), (1e300), (1e999), (9007199254740993),"
        " (9223372036854775807), (9223372036854775808.0), ('12'), (' 1.50 '), ('1e3'), (''),"
        " ('x' || char(0) || 'y'), (x''), (x'31'), (NULL))"
        " INSERT INTO t SELECT x, x, x, x, x FROM v");
    at_target("CREATE TABLE t (a, b TEXT, c NUMERIC, d REAL, e INTEGER)");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=20",
                "ignore_objects=column:t.*");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    LOCKSTEP_START("run", "g");
    at_source("INSERT INTO t SELECT * FROM t");
    catch_up();
    LOCKSTEP_OK("verify", "g");
    at_target("UPDATE t SET b = 'other'");
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g", "--repair").out, "34 missing, 34 extra");
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM t WHERE b = 'other'"), 0);
}

Test(verify, frees_a_stopped_queue_in_step_mode)
{
    start(false, false);
    LOCKSTEP_OK("modify", "g", "mode=step");
    stop_main_queue();
    at_source("INSERT INTO pets VALUES (3, 3)");
    LOCKSTEP_EXITS(3, "verify", "g");
    LOCKSTEP_OK("verify", "g", "--repair", "--timeout", "10");
    at_source("UPDATE people SET score = 70 WHERE id = 7");
    assert_equal();
}

Test(verify, says_why_it_cannot)
{
    start(false, false);
    LOCKSTEP_OK("group", "create", "fed", "--target", "target.db");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "verify", "fed").err, "has no source");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "verify", "g", "--tables", "nope").err, "\"nope\"");
    process_kill(run, SIGTERM);
    LOCKSTEP_OK("modify", "g", "ddl=off");
    run = LOCKSTEP_START("run", "g");
    AWAIT(strstr(process_err(run), "capturing for") != NULL);
    at_source("CREATE TABLE late (id integer PRIMARY KEY)");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g").out, "lockstep load g");

    /* A repair must not take a stopped queue past the point at which the operator holds it. */
    stop_main_queue();
    LOCKSTEP_OK("modify", "g",
                scene_format("applyupto=%s", scene_query("lockstep.db", "SELECT max(max_cmt_lsn)"
                                                                        " FROM mcgsync")));
    at_source("DELETE FROM notes");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g", "--repair").err, "applyupto");
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM notes"), 4);
}
