/* failover --target for groups with a source, whose findings must have reached the target. */
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define ALONE "failover", "g", "--target", target, "--control", "nowhere/none.db"

static const char *source;
static const char *target;

TestSuite(pg_failover_target, .init = scene_enter, .fini = scene_leave);

static bool forecast_has(const char *text)
{
    return strstr(LOCKSTEP(ALONE, "--dry-run", "--json").out, text) != NULL;
}

static void await_consistent(void)
{
    LOCKSTEP_OK("wait", "g");
    AWAIT(forecast_has("\"consistent\": true"));
}

static struct process *replicate(const char *ddl)
{
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target, "heartbeat_ms=50",
                ddl);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("load", "g");
    struct process *run = LOCKSTEP_START("run", "g");
    await_consistent();
    return run;
}

static void await_fact(const char *kind)
{
    AWAIT(scene_query_int(target, scene_format("SELECT count(*) FROM lockstep_facts"
                                               " WHERE kind = '%s'",
                                               kind)) > 0);
}

Test(pg_failover_target, the_application_can_run_even_if_the_samples_are_older_than_the_rows)
{
    pg_server_with_ends(&source, &target);
    scene_sql(source, "CREATE SEQUENCE invoices;"
                      "CREATE TABLE t (id serial PRIMARY KEY, invoice text, seen int DEFAULT 0);"
                      "CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS"
                      " 'BEGIN NEW.seen = NEW.seen + 1; RETURN NEW; END';"
                      "CREATE TRIGGER see BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION see();"
                      "ALTER TABLE t ENABLE ALWAYS TRIGGER see;"
                      "CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM t");
    struct process *run = replicate("ddl=auto");
    await_fact("populated_view");
    scene_sql(target, "CREATE TABLE lockstep.early AS SELECT * FROM lockstep_facts");
    scene_sql(source, "INSERT INTO t (invoice) SELECT 'INV-' || nextval('invoices')"
                      " FROM generate_series(1, 5000)");
    await_consistent();
    process_kill(run, SIGTERM);
    scene_sql(target, "DELETE FROM lockstep_facts; INSERT INTO lockstep_facts TABLE early;"
                      "DROP TABLE early");
    ASSERT_TEXT(scene_query(target, "SELECT tgenabled FROM pg_trigger WHERE tgname = 'see'"), "O");

    LOCKSTEP_THROUGH_CRASHES("failover.target_promoted", ALONE);
    ASSERT_TEXT(scene_query(target, "SELECT tgenabled FROM pg_trigger WHERE tgname = 'see'"), "A");
    ASSERT_TEXT(scene_query(target, "TABLE total"), "5000");
    cr_assert_gt(scene_query_int(target, "SELECT nextval('invoices')"), 6000);
    int64_t id = scene_query_int(target, "INSERT INTO t DEFAULT VALUES RETURNING id");
    cr_assert_gt(id, 6000);

    ASSERT_FIELD(LOCKSTEP_OK(ALONE, "--json").out, "lsn",
                 scene_query(target, "SELECT lsn FROM lockstep_position"));
    ASSERT_CONTAINS(LOCKSTEP_OK(ALONE).out, "at LSN 0/");
    ASSERT_TEXT(scene_query(target, "TABLE total"), "5000");
    cr_assert_eq(scene_query_int(target, "SELECT nextval('t_id_seq')"), id + 1);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(4, "load", "g", "--truncate").err, "has fenced the target");
    ASSERT_TEXT(scene_query(target, "SELECT count(*) FROM t"), "5001");
}

Test(pg_failover_target, the_view_joins_ranges_up_to_the_first_gap)
{
    pg_server_with_ends(&source, &target);
    scene_sql(source, "CREATE TABLE t (id int PRIMARY KEY)");
    process_kill(replicate("ddl=auto"), SIGTERM);
    const char *query = "SELECT lsn, (extract(epoch FROM source_time) * 1000000)::bigint,"
                        " at_one_point FROM lockstep_position";
    scene_sql(
        target,
        "DELETE FROM lockstep_ranges; UPDATE lockstep_copies SET copied_lsn = 5;"
        "UPDATE lockstep_progress SET watermark = 10, highest_lsn = 10, source_time_us = 1;"
        "INSERT INTO lockstep_ranges VALUES ('g', 'q', 10, 30, 30, 3), ('g', 'q', 15, 20, 0, 2)");
    ASSERT_TEXT(scene_query(target, query), "30|3|1");
    scene_sql(target, "INSERT INTO lockstep_ranges VALUES ('g', 'q', 40, 50, 50, 5)");
    ASSERT_TEXT(scene_query(target, query), "30|NULL|0");
    ASSERT_FIELD(LOCKSTEP_EXITS(3, ALONE, "--json").out, "lsn", "30");
    scene_sql(target, "INSERT INTO lockstep_ranges VALUES ('g', 'q', 30, 40, 40, 4)");
    ASSERT_TEXT(scene_query(target, query), "50|5|1");
    scene_sql(target, "UPDATE lockstep_copies SET copied_lsn = 51");
    ASSERT_TEXT(scene_query(target, query), "50|5|0");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, ALONE).err, "was copied at");
}

Test(pg_failover_target, what_the_audit_verify_and_load_know_reaches_the_target)
{
    source = "source.db";
    target = "target.db";
    scene_sql(source,
              "PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER PRIMARY KEY, body);"
              "CREATE VIRTUAL TABLE search USING fts5(body, content = t, content_rowid = id)");
    struct process *run = replicate("ddl=off");
    scene_sql(source, "INSERT INTO t VALUES (1, 'word'); INSERT INTO search (search)"
                      " VALUES ('rebuild'); CREATE VIEW v AS SELECT 1");
    AWAIT(forecast_has("the schemas differ"));
    LOCKSTEP_OK("modify", "g", "ignore_objects=view:v");
    await_consistent();

    scene_sql(target, "UPDATE t SET body = 'wrong'");
    LOCKSTEP_EXITS(3, "verify", "g");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, ALONE).err, "rows that differ in table t");
    ASSERT_TEXT(report_status("reads"), "diverged");
    LOCKSTEP_OK("verify", "g", "--repair");
    LOCKSTEP_OK(ALONE, "--dry-run");

    process_kill(run, SIGTERM);
    scene_write("crashes", "\nload.gated\n");
    cr_assert(setenv("TEST_CRASH_LOG", scene_path("crashes"), 1) == 0);
    while (strstr(scene_read("crashes"), "load.ordered") == NULL) {
        LOCKSTEP_EXITS(128 + SIGKILL, "load", "g", "--truncate");
    }
    unsetenv("TEST_CRASH_LOG");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, ALONE).err, "a load is due");
    ASSERT_TEXT(scene_query(target, "SELECT at_one_point FROM lockstep_position"), "0");

    LOCKSTEP_OK("load", "g", "--truncate");
    LOCKSTEP_START("run", "g");
    scene_sql(
        source,
        "INSERT INTO t VALUES (2, 'word'); INSERT INTO search (rowid, body) VALUES (2, 'word')");
    await_consistent();
    LOCKSTEP_OK(ALONE);
    ASSERT_TEXT(scene_query(target, "SELECT count(*) FROM search('word')"), "2");
}
