#include "base/text.h"
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(check, .init = scene_enter, .fini = scene_leave);

static const char *as_replicator(const char *url)
{
    return scene_format("%s?user=replicator", url);
}

/* Runs the statement in each fix that is one, just as it is printed. */
static void apply_fixes(const char *report, const char *source, const char *target)
{
    for (const char *fix = strstr(report, "fix: "); fix != NULL; fix = strstr(fix + 1, "fix: ")) {
        const char *line = (const char *)memrchr(report, '\n', (size_t)(fix - report) - 10) + 1;
        const char *statement = fix + strlen("fix: ");
        if (text_starts_with(line, "failed")) {
            scene_sql(text_starts_with(line, "failed   source") ? source : target,
                      scene_format("%.*s", (int)strcspn(statement, ";\n"), statement));
        }
    }
}

Test(check, its_fixes_are_all_that_a_bare_role_needs)
{
    struct pg_server *server =
        pg_server_new("wal_level = replica\nmax_replication_slots = 1\nmax_wal_senders = 1");
    const char *source = pg_server_url(server, "live");
    const char *target = pg_server_url(server, "standby");
    scene_sql(source, "CREATE ROLE replicator LOGIN; CREATE ROLE \"App\"; CREATE SCHEMA sales;"
                      "CREATE TABLE sales.\"O\"\"rders\" (id serial PRIMARY KEY, note varchar(9));"
                      "ALTER TABLE sales.\"O\"\"rders\" OWNER TO \"App\";"
                      "CREATE UNLOGGED TABLE notes (body text); INSERT INTO notes VALUES ('a')");
    scene_sql(target,
              "CREATE SCHEMA sales; CREATE TABLE sales.\"O\"\"rders\" (id serial PRIMARY KEY);"
              "ALTER TABLE sales.\"O\"\"rders\" OWNER TO \"App\"");
    LOCKSTEP_OK("group", "create", "g", "--source", as_replicator(source), "--target",
                as_replicator(target));
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");

    const char *report = LOCKSTEP_EXITS(1, "check", "g").out;
    ASSERT_CONTAINS(report, "max_replication_slots is 1");
    ASSERT_CONTAINS(report, "max_wal_senders is 1");
    ASSERT_CONTAINS(report, "ADD COLUMN note character varying(9);");
    ASSERT_CONTAINS(report, "warning  source: replica identity");
    ASSERT_FIELD(LOCKSTEP_EXITS(1, "check", "g", "--json").out, "ok", "false");
    apply_fixes(report, source, target);
    pg_server_stop(server);
    pg_server_start(server);
    ASSERT_FIELD(LOCKSTEP_OK("check", "g", "--json").out, "ok", "true");
    ASSERT_TEXT(scene_query(target, "SELECT count(*) FROM pg_replication_slots"), "0");

    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    scene_sql(source,
              "INSERT INTO sales.\"O\"\"rders\" VALUES (1, 'b'); UPDATE notes SET body = 'c'");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    pg_assert_equal(source, target, "notes");
    pg_assert_equal(source, target, "sales.\"O\"\"rders\"");
    LOCKSTEP_OK("check", "g");
}

Test(check, the_documented_grants_replicate_with_passwords_kept_in_files)
{
    struct pg_server *server = pg_server_new(NULL);
    struct pg_server *standby = pg_server_new(NULL);
    const char *source = pg_server_url(server, "bank");
    scene_sql(source,
              "CREATE ROLE bank_owner; CREATE TABLE t (id serial PRIMARY KEY, n int);"
              "ALTER TABLE t OWNER TO bank_owner; INSERT INTO t (n) VALUES (1), (2);"
              "CREATE ROLE replicator LOGIN REPLICATION PASSWORD 'hunter2';"
              "GRANT CREATE ON DATABASE bank TO replicator; GRANT bank_owner TO replicator");
    const char *admin = pg_server_url(standby, "postgres");
    scene_sql(admin, "CREATE ROLE replicator LOGIN;"
                     "GRANT SET ON PARAMETER session_replication_role TO replicator");
    scene_sql(admin, "CREATE DATABASE bank OWNER replicator");
    const char *target = pg_server_url(standby, "bank");
    pg_server_stop(server);
    scene_write(scene_format("%s/pg_hba.conf", pg_server_directory(server)),
                "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n");
    pg_server_start(server);

    LOCKSTEP_OK("group", "create", "g", "--target", as_replicator(target), "--source",
                scene_format("%s&password=hunter3", as_replicator(source)));
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "t");
    struct outcome refused = LOCKSTEP_EXITS(1, "check", "g");
    ASSERT_CONTAINS(refused.out, "password authentication failed");
    cr_assert(strstr(refused.out, "hunter") == NULL && strstr(refused.err, "hunter") == NULL);

    scene_write("pgpass", "127.0.0.1:*:bank:replicator:hunter2\n");
    chmod("pgpass", 0600);
    scene_write("services",
                scene_format("[live]\nhost=127.0.0.1\nport=%d\nuser=replicator\ndbname=bank\n",
                             pg_server_port(server)));
    setenv("PGPASSFILE", scene_path("pgpass"), 1);
    setenv("PGSERVICEFILE", scene_path("services"), 1);
    LOCKSTEP_OK("modify", "g", "source=postgresql://?service=live");
    ASSERT_CONTAINS(LOCKSTEP_OK("check", "g").out, "ok       target: pg_dump");

    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    scene_sql(source, "INSERT INTO t (n) VALUES (3); DELETE FROM t WHERE n = 1");
    LOCKSTEP_OK("wait", "g", "--timeout", "60");
    pg_assert_equal(source, target, "t");
    cr_assert_null(strstr(process_kill(run, SIGTERM).err, "hunter"));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g").err,
                    "the owner of t is bank_owner at the source, but replicator at the target");
    scene_sql(target, "CREATE ROLE bank_owner; GRANT bank_owner TO replicator;"
                      "ALTER TABLE t OWNER TO bank_owner");
    LOCKSTEP_OK("failover", "g");
    scene_sql(target, "INSERT INTO t (n) VALUES (4)");
    LOCKSTEP_OK("group", "drop", "g");
    ASSERT_TEXT(scene_query(source, "SELECT count(*) FROM pg_replication_slots"), "0");
}

Test(check, sqlite_ends_and_routing)
{
    scene_sql(
        "live.db",
        "CREATE TABLE a (id INTEGER PRIMARY KEY, n TEXT); CREATE TABLE b (x); CREATE TABLE c (x)");
    LOCKSTEP_OK("group", "create", "g", "--source", "live.db", "--target", "standby.db");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "check", "g").out, "has no queues");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "a,typo");
    const char *report = LOCKSTEP_EXITS(1, "check", "g").out;
    ASSERT_CONTAINS(report, "claims table typo");
    LOCKSTEP_OK("modify", "q", "tables-=typo");
    LOCKSTEP_OK("modify", "g", "ignore_tables=b");
    LOCKSTEP_EXITS(1, "check", "g");
    LOCKSTEP_OK("modify", "g", "ignore_tables=b,c");
    LOCKSTEP_OK("check", "g");
    cr_assert(access("standby.db", F_OK) != 0);

    scene_sql("standby.db", "CREATE TABLE a (id INTEGER PRIMARY KEY); INSERT INTO a VALUES (1)");
    report = LOCKSTEP_EXITS(1, "check", "g").out;
    ASSERT_CONTAINS(report, "table a has no column \"n\"");
    ASSERT_CONTAINS(report, "lockstep load g --truncate");
    unlink("lockstep.db.queues/q.db");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(1, "check", "g").out, "failed   queue q: store");
    LOCKSTEP_EXITS(2, "check", "q");
}
