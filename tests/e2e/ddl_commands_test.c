/* The audit, load, verify and switchover beside schema changes that are replicated. */
#include "tests/support/pg_server.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

static struct pg_server *server;
static const char *source;
static const char *target;

static void enter(void)
{
    scene_enter();
    server = pg_server_with_ends(&source, &target);
    scene_sql(source, "CREATE TABLE a(id int PRIMARY KEY, v text, w text);"
                      "CREATE TABLE b(id int PRIMARY KEY, n int); INSERT INTO b VALUES (1, NULL);"
                      "INSERT INTO a VALUES (1, 'v', 'w'), (2, 'v', 'w')");
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target);
    LOCKSTEP_OK("queue", "add", "qa", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "rest", "--group", "g", "--tables", "*");
}

TestSuite(ddl_commands, .init = enter, .fini = scene_leave);

static void catch_up(void)
{
    LOCKSTEP_OK("wait", "g", "--timeout", "30");
}

static void await_fact(const char *kind, const char *name)
{
    const char *query = scene_format(
        "SELECT count(*) FROM source_facts WHERE kind = '%s' AND name = '%s'", kind, name);
    AWAIT(scene_query_int("lockstep.db", query) > 0);
}

static bool is_named(const char *object)
{
    struct outcome status = LOCKSTEP("status", "g", "--check");
    return status.code == 3 && strstr(status.err, object) != NULL;
}

Test(ddl_commands, a_stranded_migration_is_no_difference)
{
    scene_sql(source, "CREATE SEQUENCE ticket; SELECT setval('ticket', 70000);"
                      "CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM a");
    LOCKSTEP_START("run", "g");
    catch_up();
    await_fact("sequence_value", "public.ticket");
    const char *lsn = scene_query(source, "SELECT pg_current_wal_insert_lsn()");
    LOCKSTEP_OK("modify", "g", "pause");
    LOCKSTEP_OK("modify", "g", scene_format("applyupto=%s", lsn));
    scene_sql(source, "ALTER SEQUENCE ticket RENAME TO later; DROP MATERIALIZED VIEW total;"
                      "ALTER TABLE a RENAME TO c; ALTER TABLE b DROP n; CREATE TABLE d(x int)");
    await_fact("table", "d");
    await_fact("sequence_value", "public.later");
    LOCKSTEP_OK("status", "g", "--check");
    LOCKSTEP_OK("check", "g");

    scene_sql(source, "ALTER DATABASE source SET work_mem = '9MB'");
    AWAIT(is_named("setting work_mem"));
    scene_sql(target, "ALTER DATABASE target SET work_mem = '9MB'");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query(target, "SELECT nextval('ticket') > 70000, count, n, to_regclass('d')"
                                    " FROM total, b"),
                "1|2|NULL|NULL");
}

/* The lock keeps capture from describing the source again, as the source's death would. */
Test(ddl_commands, a_stranded_drop_that_was_never_described_is_no_difference)
{
    scene_sql(source, "CREATE VIEW seen AS SELECT id FROM b; CREATE TABLE d(x int)");
    LOCKSTEP_START("run", "g");
    catch_up();
    await_fact("table", "d");
    const char *lsn = scene_query(source, "SELECT pg_current_wal_insert_lsn()");
    LOCKSTEP_OK("modify", "g", scene_format("applyupto=%s", lsn));
    struct process *holder = process_start(ARGV(pg_server_program("psql"), "-XqAt", source));
    process_send(holder, "BEGIN; LOCK b; SELECT 'locked';\n");
    AWAIT(strstr(process_out(holder), "locked") != NULL);
    scene_sql(source, "DROP TABLE d");
    AWAIT(scene_query_int("lockstep.db", "SELECT count(*) FROM source_tables") == 2);
    await_fact("table", "d");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query(target, "SELECT to_regclass('d')"), "d");
}

Test(ddl_commands, a_difference_is_named_beside_a_migration)
{
    scene_sql(source, "CREATE ROLE clerk; CREATE ROLE heir; ALTER TABLE b OWNER TO clerk");
    LOCKSTEP_START("run", "g");
    catch_up();
    scene_sql(source, "REASSIGN OWNED BY clerk TO heir");
    await_fact("known_difference", "b");
    LOCKSTEP_OK("modify", "g", "pause");
    scene_sql(source, "CREATE INDEX by_v ON a(v)");
    await_fact("index", "by_v");
    cr_assert(is_named("the owner of b") && !is_named("by_v"));
    scene_sql(target, "ALTER TABLE b OWNER TO heir");
    LOCKSTEP_OK("status", "g", "--check");

    /* This one can be told only when the failover has applied the migration. */
    scene_sql(target, "ALTER TABLE b ADD CONSTRAINT stray CHECK (id > 0)");
    for (int repeat = 0; repeat < 2; repeat++) {
        ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g", "--json").out, "constraint stray of b");
    }
}

Test(ddl_commands, a_failover_allows_for_objects_that_were_never_sampled)
{
    scene_sql(source, "CREATE SEQUENCE ticket; SELECT setval('ticket', 70000)");
    struct process *run = LOCKSTEP_START("run", "g");
    catch_up();
    await_fact("sequence_value", "public.ticket");
    scene_sql("lockstep.db", "CREATE TABLE earlier AS SELECT * FROM source_facts");
    scene_sql(source, "ALTER SEQUENCE ticket RENAME TO later; ALTER TABLE a DROP w;"
                      "CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM a");
    catch_up();
    process_kill(run, SIGKILL);
    scene_sql("lockstep.db", "DELETE FROM source_facts; INSERT INTO source_facts"
                             " SELECT * FROM earlier");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query(target, "SELECT nextval('later') > 70000, count FROM total"), "1|2");
}

/* Loads, with `statement` just before the first pg_dump. */
static void overtake_dump(const char *statement)
{
    scene_write("once.sql", statement);
    scene_write("pg_dump",
                scene_format("#!/bin/sh\n"
                             "if [ \"$1\" != --version ] && mv once.sql ran.sql; then\n"
                             "    '%s' -Xq -f ran.sql '%s'\n"
                             "fi\n"
                             "exec '%s' \"$@\"\n",
                             pg_server_program("psql"), source, pg_server_program("pg_dump")));
    scene_write("pg_restore",
                scene_format("#!/bin/sh\nexec '%s' \"$@\"\n", pg_server_program("pg_restore")));
    cr_assert(chmod("pg_dump", S_IRWXU) == 0 && chmod("pg_restore", S_IRWXU) == 0);
    struct process *load = process_start(ARGV("env", scene_format("PG_BINDIR=%s", scene_path("")),
                                              process_lockstep_path(), "load", "g"));
    ASSERT_CONTAINS(process_expect(process_wait(load), 0, __FILE__, __LINE__).err, "planned anew");
}

/* The copy of table a waits at the target while `statement` runs. */
static void overtake_copy(const char *statement)
{
    struct process *holder = process_start(ARGV(pg_server_program("psql"), "-XqAt", target));
    process_send(holder, "BEGIN; LOCK a IN SHARE MODE; SELECT 'locked';\n");
    AWAIT(strstr(process_out(holder), "locked") != NULL);
    struct process *load = LOCKSTEP_START("load", "g", "--tables", "a", "--truncate");
    AWAIT(strstr(process_err(load), "copying 1 table") != NULL &&
          scene_query_int(target, "SELECT count(*) FROM pg_locks WHERE NOT granted") > 0);
    scene_sql(source, statement);
    process_wait(holder);
    ASSERT_CONTAINS(process_expect(process_wait(load), 0, __FILE__, __LINE__).err, "planned anew");
}

Test(ddl_commands, loads_beside_migrations)
{
    overtake_dump(
        "CREATE TABLE c AS SELECT 1 AS id; UPDATE b SET id = 2; ALTER TABLE b RENAME TO e");

    /* Nothing is running, so the load itself has these applied. */
    scene_sql(target, "DELETE FROM a WHERE id = 1");
    scene_sql(source, "UPDATE a SET v = 'x' WHERE id = 1; UPDATE e SET n = 5");
    scene_sql(source, "ALTER TABLE a ADD k int DEFAULT 7; ALTER TABLE e ALTER n SET NOT NULL");
    scene_sql(source, "UPDATE a SET k = id; INSERT INTO c VALUES (2)");
    ASSERT_CONTAINS(LOCKSTEP_OK("load", "g", "--tables", "a", "--truncate").err,
                    "applying the schema changes");

    LOCKSTEP_START("run", "g");
    catch_up();
    overtake_copy("ALTER TABLE a RENAME v TO t; ALTER TABLE a RENAME w TO v;"
                  "ALTER TABLE a RENAME t TO w");
    scene_sql(source, "CREATE TABLE f AS TABLE a; ALTER TABLE c RENAME TO h; ALTER TABLE e DROP n");
    LOCKSTEP_OK("verify", "g");
    ASSERT_TEXT(scene_query(target, "SELECT id, v, w, k FROM a ORDER BY id"), "1|w|x|1\n2|w|v|2");
    ASSERT_TEXT(scene_query(target, "SELECT e.*, h.* FROM e, h ORDER BY 2"), "2|1\n2|2");
    LOCKSTEP_OK("status", "g", "--check");
}

Test(ddl_commands, a_large_rewrite_leaves_the_sources_values)
{
    LOCKSTEP_OK("modify", "g", "ddl_rows_mb=0");
    scene_sql(source, "CREATE FUNCTION migrate() RETURNS void LANGUAGE sql AS"
                      " 'SELECT 1; ALTER TABLE b ALTER n TYPE float8 USING random()'");
    LOCKSTEP_START("run", "g");
    catch_up();
    scene_sql(source, "ALTER TABLE a ALTER v TYPE int USING length(v) + id");
    scene_sql(source, "SELECT migrate()");
    scene_sql(source, "ALTER TABLE b ALTER id TYPE bigint, ADD seen timestamptz DEFAULT now()");
    catch_up();
    pg_assert_equal(source, target, "a");
    pg_assert_equal(source, target, "b");
    LOCKSTEP_OK("status", "g", "--check");
}

static void stop_below(const char *statement)
{
    catch_up();
    scene_sql(target, "DELETE FROM a");
    scene_sql(source, "UPDATE a SET v = v || 'x'");
    scene_sql(source, statement);
    AWAIT(scene_query_int("lockstep.db", "SELECT count(*) FROM mcgsync WHERE stopped") > 0);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g", "--repair").err, "conflict=force; then run");
}

Test(ddl_commands, a_repair_skips_no_statement)
{
    LOCKSTEP_START("run", "g");
    stop_below("ALTER TABLE a DROP w");
    LOCKSTEP_OK("modify", "g", "conflict=force", "resume");
    LOCKSTEP_OK("verify", "g", "--repair");
    pg_assert_equal(source, target, "a");

    LOCKSTEP_OK("modify", "g", "conflict=default");
    stop_below("ALTER TABLE a ADD later int");
    LOCKSTEP_OK("load", "g", "--truncate");
    catch_up();
    pg_assert_equal(source, target, "a");
    LOCKSTEP_OK("status", "g", "--check");
}

Test(ddl_commands, a_switchover_carries_them_there_and_back)
{
    LOCKSTEP_OK("load", "g");
    scene_sql(source, "CREATE TABLE d(id serial PRIMARY KEY); INSERT INTO d DEFAULT VALUES");
    LOCKSTEP_OK("switchover", "g", "--reverse", "back");
    scene_sql(target, "ALTER TABLE d ADD v text DEFAULT 'x'; INSERT INTO d DEFAULT VALUES");
    LOCKSTEP_OK("switchover", "back");
    ASSERT_TEXT(scene_query(source, "TABLE d ORDER BY id"), "1|x\n2|x");
    const char *triggers = "SELECT count(*) FROM pg_event_trigger";
    cr_assert_eq(scene_query_int(source, triggers) + scene_query_int(target, triggers), 0);
}
