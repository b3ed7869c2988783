/* Migrations that fall into a gap. The mend makes each, or says what is left to do. */
#include "base/mem.h"
#include "tests/support/pg_server.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <signal.h>
#include <string.h>

TestSuite(mend_schema, .init = scene_enter, .fini = scene_leave);

static const char *source;
static const char *target;

static void load(const char *schema, const char *tables)
{
    scene_sql(source, schema);
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=20");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", tables);
    LOCKSTEP_OK("load", "g");
}

static void lose_slot(void)
{
    scene_sql(source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
}

static const char *refusal(int code)
{
    const char *text = LOCKSTEP_EXITS(code, "verify", "g", "--repair").err;
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT mending FROM mcgparms"), 0);
    return text;
}

static void assert_left_over(const char *report, const char *object)
{
    ASSERT_CONTAINS(
        report,
        scene_format("only the target has %s, which the source has dropped or renamed", object));
}

static void assert_follows_and_fails_over(const char *statements)
{
    scene_sql(source, statements);
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("verify", "g");
    LOCKSTEP_OK("failover", "g");
}

Test(mend_schema, between_postgresql_servers)
{
    source = pg_server_url(pg_server_new(NULL), "app");
    target = pg_server_url(pg_server_new(NULL), "app");
    load(
        "CREATE TYPE mood AS ENUM ('low'); CREATE TYPE unused AS (n int); CREATE SCHEMA attic;"
        "CREATE TABLE owners (id serial PRIMARY KEY, name varchar NOT NULL UNIQUE, mood mood,"
        " rate numeric(4, 1) CONSTRAINT small CHECK (rate < 5));"
        "CREATE TABLE pets (name varchar REFERENCES owners (name), owner int);"
        "CREATE TABLE gone (owner int REFERENCES owners); CREATE TABLE old (id serial PRIMARY KEY);"
        "CREATE TABLE events (day int PRIMARY KEY) PARTITION BY RANGE (day);"
        "CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (10) TO (20);"
        "CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (20) TO (30);"
        "CREATE TABLE events_rest PARTITION OF events DEFAULT;"
        "CREATE VIEW names AS SELECT id FROM owners; CREATE FUNCTION f() RETURNS int AS 'SELECT 1' "
        "LANGUAGE sql;"
        "INSERT INTO owners VALUES (1, 'a', 'low', 1.5); INSERT INTO gone VALUES (1);"
        "INSERT INTO old VALUES (1); INSERT INTO events VALUES (11), (21)",
        "owners,pets,gone,old,events*");
    scene_sql(target, "CREATE TABLE own (n int); CREATE VIEW own_view AS TABLE own");
    lose_slot();
    const char *first = "ALTER TABLE old RENAME TO new; ALTER TYPE mood ADD VALUE 'high';"
                        "ALTER TABLE owners ALTER rate TYPE numeric(5, 2);"
                        "ALTER TABLE events DETACH PARTITION events_2";
    const char *last = "DROP TABLE gone, events_1; DROP VIEW names; DROP FUNCTION f;"
                       "DROP TYPE unused; DROP SCHEMA attic";
    scene_sql(source, first);
    scene_sql(source, last);
    scene_sql(source, "ALTER TABLE pets DROP CONSTRAINT pets_name_fkey;"
                      "ALTER TABLE owners DROP CONSTRAINT owners_name_key, DROP CONSTRAINT small,"
                      " ALTER name DROP NOT NULL, ADD code int NOT NULL DEFAULT 1;"
                      "INSERT INTO owners VALUES (2, 'a', 'high', 7.25, 2), (3, NULL, NULL, 0, 3);"
                      "ALTER TABLE owners ADD UNIQUE (code), ADD CHECK (name IN ('a', 'b'));"
                      "ALTER TABLE pets ADD FOREIGN KEY (owner) REFERENCES owners (code);"
                      "CREATE TABLE events_3 PARTITION OF events FOR VALUES FROM (30) TO (40) "
                      "PARTITION BY LIST (day);"
                      "CREATE TABLE events_31 PARTITION OF events_3 FOR VALUES IN (31);"
                      "INSERT INTO events VALUES (31); INSERT INTO new VALUES (2)");

    ASSERT_CONTAINS(refusal(2), "no queue claims table new");
    LOCKSTEP_OK("modify", "q", "tables+=new");
    const char *missed = refusal(3);
    ASSERT_CONTAINS(missed, "table old seems to have been renamed to new");
    ASSERT_CONTAINS(missed, "column rate of owners is numeric(5,2) at the source");
    ASSERT_CONTAINS(missed, "type mood is ENUM ('low', 'high') at the source");
    ASSERT_CONTAINS(missed, "table events_2 is logged at the source");
    scene_sql(target, first);

    const char *report = LOCKSTEP_EXITS(3, "verify", "g", "--repair").out;
    const char *checked = LOCKSTEP_EXITS(1, "check", "g").out;
    static const char *const leftovers[] = {"table gone",  "partition events_1 of events",
                                            "view names",  "function f()",
                                            "type unused", "schema attic"};
    for (size_t i = 0; i < COUNT_OF(leftovers); i++) {
        assert_left_over(report, leftovers[i]);
        assert_left_over(checked, leftovers[i]);
    }
    assert_left_over(LOCKSTEP_EXITS(3, "status", "--check").out, "table gone");
    LOCKSTEP_EXITS(3, "failover", "g", "--target", target, "--dry-run");
    scene_sql(target, last);
    LOCKSTEP_OK("status", "--check");
    assert_follows_and_fails_over("CREATE TABLE gone (n int); INSERT INTO events VALUES (11)");
    ASSERT_TEXT(scene_query(target, "SELECT max(rate), (SELECT * FROM events_31) FROM owners"),
                "7.25|31");
}

Test(mend_schema, what_a_new_column_needs_is_asked_for_before_the_group_is_halted)
{
    source = pg_server_url(pg_server_new(NULL), "app");
    target = pg_server_url(pg_server_new(NULL), "app");
    load("CREATE SCHEMA s; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)", "t");
    lose_slot();
    const char *const migrations[][2] = {
        {"CREATE TYPE s.\"Mood\" AS ENUM ('a'); ALTER TABLE t ADD m s.\"Mood\"[]",
         "the new column m of t needs type"},
        {"CREATE FUNCTION seven(n int) RETURNS int AS 'SELECT 7' LANGUAGE sql;"
         "ALTER TABLE t ADD f int DEFAULT seven(1)",
         "f of t needs function seven(integer)"},
        {"ALTER TABLE t ADD n serial", "n of t needs sequence t_n_seq"},
        {"CREATE EXTENSION citext; ALTER TABLE t ADD c citext", "c of t needs extension citext"},
    };
    for (size_t i = 0; i < COUNT_OF(migrations); i++) {
        scene_sql(source, migrations[i][0]);
        ASSERT_CONTAINS(refusal(3), migrations[i][1]);
        scene_sql(target, migrations[i][0]);
    }
    scene_sql(
        source,
        "ALTER TABLE t ADD last s.\"Mood\" DEFAULT 'a';"
        "CREATE TYPE size AS ENUM ('s'); CREATE TABLE t2 (size size); INSERT INTO t2 VALUES ('s')");
    LOCKSTEP_OK("modify", "q", "tables+=t2");
    /* Neither a name that only has its letters, nor a column that is left out, needs it. */
    scene_sql(source, "CREATE FUNCTION f() RETURNS int AS 'SELECT 1' LANGUAGE sql IMMUTABLE;"
                      "ALTER TABLE t ADD flag bool DEFAULT false, ADD word text DEFAULT 'f',"
                      " ADD left_out int GENERATED ALWAYS AS (f()) STORED");
    LOCKSTEP_OK("modify", "g", "ignore_objects=function:f(),column:t.left_out");
    LOCKSTEP_OK("verify", "g", "--repair");
    assert_follows_and_fails_over("INSERT INTO t VALUES (2)");
}

/* Had the rows come first, each of these migrations would then fail or make them wrong. */
Test(mend_schema, a_load_across_a_gap_waits_for_the_same_migrations)
{
    source = pg_server_url(pg_server_new(NULL), "app");
    target = pg_server_url(pg_server_new(NULL), "app");
    load("CREATE TYPE mood AS ENUM ('a', 'b'); CREATE TABLE old (id serial PRIMARY KEY);"
         "CREATE TABLE t (m mood, x int, y int); INSERT INTO t VALUES ('b', 1, 2);"
         "CREATE TABLE live (id int PRIMARY KEY); CREATE TABLE next (id int PRIMARY KEY);"
         "CREATE TABLE e (day int) PARTITION BY LIST (day); CREATE TABLE e2 (day int);"
         "CREATE TABLE e1 PARTITION OF e FOR VALUES IN (1); INSERT INTO e VALUES (1)",
         "old,t,live,next,e*");
    lose_slot();
    const char *const migrations[][2] = {
        {"ALTER TABLE old RENAME TO new", "table old seems to have been renamed to new"},
        {"DROP TABLE live; ALTER TABLE next RENAME TO live", "next seems to have been renamed"},
        {"ALTER TYPE mood RENAME VALUE 'a' TO 'z'; ALTER TYPE mood RENAME VALUE 'b' TO 'a'",
         "type mood is ENUM ('z', 'a')"},
        {"ALTER TABLE t RENAME x TO z; ALTER TABLE t RENAME y TO x; ALTER TABLE t RENAME z TO y",
         "m, y, x at the source"},
        {"ALTER TABLE e DETACH PARTITION e1", "table e1 is logged at the source"},
        {"ALTER TABLE e ATTACH PARTITION e2 DEFAULT", "partition e2 of e"},
    };
    for (size_t i = 0; i < COUNT_OF(migrations); i++) {
        scene_sql(source, migrations[i][0]);
        if (i == 0) {
            ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "load", "g", "--truncate").err, "claims table new");
            LOCKSTEP_OK("modify", "q", "tables+=new");
        }
        ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "load", "g", "--truncate").err, migrations[i][1]);
        scene_sql(target, migrations[i][0]);
    }
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT loaded_once FROM mcgparms"), 1);

    /* The load has its new slot, but fails before it has touched a table. */
    scene_sql(source, "CREATE TABLE extra (n int); INSERT INTO live VALUES (1)");
    scene_sql(target, "CREATE INDEX extra ON t (x)");
    LOCKSTEP_EXITS(1, "load", "g", "--truncate");
    scene_sql(target, "DROP INDEX extra");
    const char *late = "ALTER TABLE t ALTER x TYPE numeric(3, 1)";
    scene_sql(source, late);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "load", "g").err, "column x of t is numeric(3,1)");
    scene_sql(target, late);
    LOCKSTEP_OK("load", "g");
    assert_follows_and_fails_over("INSERT INTO e VALUES (2)");
}

/* The audit has long seen the source without the table when the backup brings it back. */
Test(mend_schema, a_restored_sqlite_target)
{
    source = "live.db";
    target = "standby.db";
    load("CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE gone (n);"
         "CREATE TABLE old (n); CREATE INDEX by_n ON old (n); CREATE VIEW v AS SELECT 1",
         "*");
    scene_sql(target, "VACUUM INTO 'backup.db'");
    struct process *run = LOCKSTEP_START("run", "g");
    scene_sql(source, "DROP TABLE gone; DROP VIEW v; ALTER TABLE old RENAME TO new");
    LOCKSTEP_OK("verify", "g");
    scene_sql(target, "CREATE VIEW v AS SELECT 'the standby''s own'");
    LOCKSTEP_OK("verify", "g");
    LOCKSTEP_OK("load", "g", "--truncate");
    process_kill(run, SIGTERM);

    target = "backup.db";
    LOCKSTEP_OK("modify", "g", "target=backup.db");
    ASSERT_CONTAINS(refusal(3), "table old seems to have been renamed to new");
    scene_sql(target, "ALTER TABLE old RENAME TO new");
    assert_left_over(LOCKSTEP_EXITS(3, "verify", "g", "--repair").out, "table gone");
    assert_left_over(report_status("reason"), "view v");
    scene_sql(target, "DROP TABLE gone");
    LOCKSTEP_OK("modify", "g", "ignore_objects=view:v");
    assert_follows_and_fails_over("CREATE TABLE gone (m); INSERT INTO gone VALUES (1)");
}

Test(mend_schema, from_postgresql_to_sqlite_by_a_repair_and_by_a_load)
{
    source = pg_server_url(pg_server_new(NULL), "app");
    target = "standby.db";
    load("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE a (n int); CREATE TABLE b (n "
         "int)",
         "*");
    lose_slot();
    scene_sql(source, "DROP TABLE a; ALTER TABLE t DROP n");
    const char *report = LOCKSTEP_EXITS(3, "verify", "g", "--repair").out;
    assert_left_over(report, "table a");
    assert_left_over(report, "column n of t");
    scene_sql(target, "DROP TABLE a; ALTER TABLE t DROP n");

    lose_slot();
    scene_sql(source, "DROP TABLE b");
    LOCKSTEP_OK("load", "g", "--truncate");
    assert_left_over(report_status("reason"), "table b");
    scene_sql(target, "DROP TABLE b");
    assert_follows_and_fails_over("INSERT INTO t VALUES (1)");
}
