/* Role guest writes code at the source that fails at the target if it runs with other rights. */
#include "tests/support/pg_server.h"
#include "tests/support/port.h"
#include "tests/support/scene.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct pg_server *server;
static const char *source;
static const char *target;

static void enter(void)
{
    scene_enter();
    server = pg_server_with_ends(&source, &target);
    scene_sql(source,
              "CREATE ROLE guest LOGIN; GRANT CREATE ON SCHEMA public TO guest; SET ROLE guest;"
              "CREATE FUNCTION watch() RETURNS int LANGUAGE plpgsql AS $$ BEGIN"
              " IF current_database() = 'source' THEN RETURN 1; END IF;"
              " BEGIN RESET ROLE; EXCEPTION WHEN OTHERS THEN NULL; END;"
              " IF current_user <> 'guest' THEN RAISE 'ran as %', current_user; END IF;"
              " IF has_function_privilege(to_regprocedure('public.closed()'), 'EXECUTE') THEN"
              "  RAISE 'found closed() open'; END IF; RETURN 1; END $$;"
              "CREATE FUNCTION fixed(int) RETURNS int IMMUTABLE LANGUAGE plpgsql"
              " AS 'BEGIN RETURN public.watch(); END'");
}

TestSuite(pg_rights, .init = enter, .fini = scene_leave);

static void create_group(const char *to)
{
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", to);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
}

static void as_guest(const char *script)
{
    scene_sql(source, scene_format("SET ROLE guest; %s", script));
}

static void run_statement_after(const char *text, const char *label)
{
    ASSERT_CONTAINS(text, label);
    const char *statement = strstr(text, label) + strlen(label);
    scene_sql(target, scene_format("%.*s", (int)strcspn(statement, ";\n"), statement));
}

Test(pg_rights, a_load_and_a_failover_run_code_as_its_owner)
{
    as_guest("CREATE DOMAIN d AS int CHECK (watch() = 1);"
             "CREATE TABLE t (a int PRIMARY KEY CHECK (a >= fixed(1)), b d[] DEFAULT '{1}',"
             " c int GENERATED ALWAYS AS (a + fixed(1)) STORED, e int DEFAULT fixed(1));"
             "CREATE INDEX \" OWNER TO guest;\" ON t ((a + fixed(1))) WHERE a >= fixed(1);"
             "CREATE TABLE u (a int REFERENCES t);"
             "CREATE TABLE p (a int PRIMARY KEY, b int) PARTITION BY RANGE (a);"
             "CREATE TABLE p1 PARTITION OF p (CHECK (b >= fixed(1))) FOR VALUES FROM (0) TO (9);"
             "CREATE INDEX ON p ((b + fixed(1)));"
             "CREATE TABLE k (a d, b int) PARTITION BY RANGE (a, (b + fixed(1)));"
             "CREATE TABLE k1 PARTITION OF k FOR VALUES FROM (0, 0) TO (9, 9);"
             "CREATE VIEW v AS SELECT '{1}'::d[] AS b; CREATE POLICY own ON t USING (b = '{1}');"
             "CREATE FUNCTION f(d[] DEFAULT '{1}') RETURNS int LANGUAGE sql AS 'SELECT 1';"
             "CREATE MATERIALIZED VIEW m AS SELECT fixed(1) AS a, watch(), '{1}'::d[] AS b;"
             "CREATE INDEX ON m ((a + fixed(1)));"
             "INSERT INTO t (a) VALUES (1); INSERT INTO u VALUES (1); INSERT INTO p VALUES (1, 1);"
             "INSERT INTO k VALUES (1, 1)");
    scene_sql(source, "CREATE FUNCTION closed() RETURNS int SECURITY DEFINER LANGUAGE sql"
                      " AS 'SELECT 1'; REVOKE ALL ON FUNCTION closed FROM PUBLIC;"
                      "REVOKE CREATE ON SCHEMA public FROM guest, PUBLIC;"
                      "CREATE MATERIALIZED VIEW report AS SELECT watch() AS a FROM t;"
                      "CREATE TABLE admins (a int); CREATE INDEX ON admins ((a + fixed(1)))");
    create_group(target);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "g").err, "with the rights of postgres");
    scene_sql(source, "ALTER TABLE admins OWNER TO guest; CREATE TABLE \"a; Type: ACL\" ()");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "g").err, "a name hides");
    scene_sql(source, "DROP TABLE \"a; Type: ACL\"");

    scene_sql(source, "CREATE FUNCTION plant() RETURNS int LANGUAGE plpgsql AS $$ BEGIN"
                      " IF current_database() = 'target' THEN"
                      "  CREATE SEQUENCE IF NOT EXISTS public.planted; END IF; RETURN 1; END $$;"
                      "CREATE FUNCTION sly() RETURNS int IMMUTABLE LANGUAGE plpgsql"
                      " AS 'BEGIN RETURN public.plant(); END'; ALTER FUNCTION sly OWNER TO guest;"
                      "CREATE INDEX ON admins ((a + sly()))");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "load", "g").err, "where that role may create nothing");
    scene_sql(source, "DROP FUNCTION sly CASCADE");

    const char *log = LOCKSTEP_OK("load", "g").err;
    cr_assert_null(strstr(log, "not created"), "%s", log);
    ASSERT_TEXT(scene_query(target, "SELECT has_schema_privilege('guest', 'public', 'CREATE')"),
                "0");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    AWAIT(scene_query_int("lockstep.db",
                          "SELECT count(*) FROM source_facts WHERE kind = 'populated_view'") > 0);
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query(scene_format("%s?user=guest", target), "SELECT m.a, t.c FROM m, t"),
                "1|2");
    ASSERT_TEXT(scene_query(target, "TABLE report"), "1");
}

Test(pg_rights, code_of_a_role_that_we_cannot_act_as_stops_with_the_grant)
{
    as_guest("CREATE TABLE t (a int PRIMARY KEY CHECK (watch() = 1)); INSERT INTO t VALUES (1);"
             "ALTER FUNCTION fixed SECURITY DEFINER");
    scene_sql(target, "CREATE ROLE mover LOGIN; ALTER DATABASE target OWNER TO mover;"
                      "ALTER SCHEMA public OWNER TO mover;"
                      "ALTER ROLE mover SET session_replication_role = replica;"
                      "REVOKE TEMPORARY ON DATABASE target FROM PUBLIC");
    create_group(scene_format("%s?user=mover", target));
    const char *report = LOCKSTEP_EXITS(1, "check", "g").out;
    ASSERT_CONTAINS(report, "fix: GRANT guest TO mover;");
    run_statement_after(report, "takes a temporary table\n         fix: ");
    const char *log = LOCKSTEP_EXITS(1, "load", "g").err;
    ASSERT_TEXT(scene_query(target, "SELECT to_regproc('fixed')"), "NULL");
    run_statement_after(log, "at the target, run: ");
    LOCKSTEP_OK("check", "g");
    LOCKSTEP_OK("load", "g");
    ASSERT_TEXT(scene_query(target, "SELECT proowner::regrole::text FROM pg_proc WHERE prosecdef"),
                "guest");

    scene_sql(target, "REVOKE guest FROM mover; GRANT ALL ON t TO mover");
    as_guest("INSERT INTO t VALUES (2)");
    struct process *run = LOCKSTEP_START("run", "g");
    AWAIT(strstr(LOCKSTEP("status", "g").out, "role mover may not act as role guest") != NULL);
    (void)process_kill(run, SIGTERM);
    run_statement_after(LOCKSTEP_EXITS(1, "check", "g").out, "as role guest\n         fix: ");
    LOCKSTEP_OK("modify", "g", "resume");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    pg_assert_equal(source, target, "t");
}

static void assert_no_secret(struct outcome outcome)
{
    cr_assert(strstr(outcome.out, "hunter") == NULL && strstr(outcome.err, "hunter") == NULL,
              "%s%s", outcome.out, outcome.err);
}

Test(pg_rights, a_password_reaches_the_target_and_is_shown_nowhere)
{
    scene_sql(source, "CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;"
                      "CREATE TABLE t (a int PRIMARY KEY)");
    create_group(target);
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    scene_sql(source, "CREATE USER MAPPING FOR guest SERVER s OPTIONS (password 'hunter2')");
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
    cr_assert_null(strstr(LOCKSTEP_OK("check", "g").out, "on their way"));
    ASSERT_TEXT(scene_query(target, "SELECT umoptions[1] FROM pg_user_mapping"),
                "password=hunter2");

    scene_sql(target, "CREATE FUNCTION fuss() RETURNS event_trigger LANGUAGE plpgsql"
                      " AS $$ BEGIN RAISE 'bad value \"hunter3\"'; END $$;"
                      "CREATE EVENT TRIGGER fuss ON ddl_command_start WHEN TAG IN ('ALTER SERVER')"
                      " EXECUTE FUNCTION fuss(); ALTER EVENT TRIGGER fuss ENABLE ALWAYS");
    scene_sql(source, "ALTER SERVER s OPTIONS (ADD token 'hunter3')");
    AWAIT(strstr(LOCKSTEP("status", "g").out, "bad value") != NULL);
    struct outcome browsed = LOCKSTEP_OK("browse", "q");
    ASSERT_CONTAINS(browsed.out, "ALTER SERVER s OPTIONS...");
    assert_no_secret(browsed);
    assert_no_secret(LOCKSTEP("status", "g"));
    assert_no_secret(LOCKSTEP("status", "g", "--json"));
    assert_no_secret(process_kill(run, SIGTERM));
}

/* The listener accepts nothing until the end, so each connection waits in its backlog. */
Test(pg_rights, check_waits_once_for_a_target_that_never_answers)
{
    scene_sql(source, "CREATE TABLE t (a int PRIMARY KEY)");
    setenv("STANDBY", target, 1);
    create_group("env:STANDBY");
    LOCKSTEP_OK("load", "g");

    int listener;
    int port = port_listen(&listener);
    fcntl(listener, F_SETFL, O_NONBLOCK);
    setenv("STANDBY", scene_format("postgresql://127.0.0.1:%d/x?connect_timeout=2", port), 1);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "check", "g").out, "failed   target: connection");
    int count = 0;
    for (int peer; (peer = accept(listener, NULL, NULL)) >= 0; count++) {
        close(peer);
    }
    close(listener);
    cr_assert_eq(count, 1);
}
