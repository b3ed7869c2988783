#include "tests/support/pgbench.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(config, .init = scene_enter, .fini = scene_leave);

#define GENERATIONS "SELECT sum(generation) FROM mcgparms"

/* Single quotes in `groups` stand for double ones. */
static struct outcome import(int code, const char *groups)
{
    char text[2048];
    snprintf(text, sizeof text, "\xEF\xBB\xBF{'version': 1,\r\n'groups': {%s}}\r\n", groups);
    for (char *quote = text; (quote = strchr(quote, '\'')) != NULL;) {
        *quote = '"';
    }
    scene_write("in.json", text);
    return LOCKSTEP_EXITS(code, "config", "import", "in.json");
}

static const char *export(void)
{
    const char *text = LOCKSTEP_OK("config", "export").out;
    scene_write("saved.json", text);
    return text;
}

static void lose_control_store(void)
{
    cr_assert_eq(unlink("lockstep.db"), 0);
    (void)unlink("lockstep.db-wal");
    (void)unlink("lockstep.db-shm");
}

Test(config, an_export_imports_from_anywhere_and_only_once)
{
    LOCKSTEP_OK("group", "create", "g", "--target", "t.db", "sync=off", "ignore_tables=x,y");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "\"a,b\",c*", "agents=2",
                "sync=on");
    const char *text = export();
    ASSERT_FIELD(text, "groups.g.queues.q.tables.0", "a,b");
    cr_assert_eq(mkdir("copy", 0700), 0);
    ASSERT_CONTAINS(
        LOCKSTEP_OK("config", "import", "saved.json", "--control", "copy/c.db", "--dry-run").out,
        "add queue q");
    cr_assert_neq(access("copy/c.db", F_OK), 0);
    struct process *piped = LOCKSTEP_START("config", "import", "-", "--control", "copy/c.db");
    process_send(piped, text);
    process_expect(process_wait(piped), 0, __FILE__, __LINE__);
    ASSERT_TEXT(LOCKSTEP_OK("config", "export", "--control", "copy/c.db").out, text);
    cr_assert_eq(access("copy/lockstep.db.queues/q.db", F_OK), 0);
    int64_t generations = scene_query_int("lockstep.db", GENERATIONS);
    ASSERT_TEXT(LOCKSTEP_OK("config", "import", "saved.json").out, "nothing to change\n");
    cr_assert_eq(scene_query_int("lockstep.db", GENERATIONS), generations);
}

Test(config, omitted_settings_reset_and_omitted_objects_stay)
{
    import(0, "'h': {'target': 'h.db'}, 'g': {'target': 't.db', 'settings': {'agents': 2},"
              " 'queues': {'a': {'tables': ['x']}, 'b': {'tables': ['y', 'z']},"
              " 'c': {'tables': ['w']}}}");
    const char *next = "'g': {'target': './t.db', 'settings': {'sync': 'on', 'conflict': 'FORCE'},"
                       " 'queues': {'a': {'tables': ['x', 'y']}, 'b': {'tables': ['z']}}}";
    const char *out = import(0, next).out;
    ASSERT_CONTAINS(out, "modify group g: conflict=force agents=default");
    ASSERT_CONTAINS(out, "queue c is not in the file");
    ASSERT_CONTAINS(out, "group h is not in the file");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT recvq || pattern FROM routes ORDER BY 1"),
                "ax\nay\nbz\ncw");
    ASSERT_CONTAINS(import(0, next).out, "nothing to change");
}

Test(config, a_bad_file_changes_nothing)
{
    static const char *const cases[][2] = {
        {"'g': {'target': 't.db', 'colour': 1}", "groups.g: unknown key \"colour\""},
        {"'g': {'target': 't.db', 'settings': {'agents': 0}}", "groups.g.settings.agents"},
        {"'g': {'target': 'mysql://x'}", "groups.g.target"},
        {"'g': {}", "groups.g: expected"},
        {"'g': {'target': 't.db'}, 'g': {'target': 'u.db'}", "line 2"},
        {"'g': {'target': 't.db', 'queues': {'q': {'tables': [1]}}}", "queues.q.tables[0]"},
        {"'g': {'target': 't.db', 'queues': {'G': {'tables': ['x']}}}", "already exists"},
        {"'g': {'target': 't.db', 'queues': {'a': {'tables': ['x']}, 'b': {'tables': ['x']}}}",
         "groups.g.queues.b"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ASSERT_CONTAINS(import(2, cases[i][0]).err, cases[i][1]);
    }
    scene_write("big.json", scene_format("%*s", 5 << 20, "{}"));
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "config", "import", "big.json").err, "larger than");
    cr_assert_neq(access("lockstep.db", F_OK), 0);
}

Test(config, a_password_stays_in_the_control_store)
{
    const char *url = scene_format("postgresql://u:hunter2@/db?host=%s", scene_path("."));
    LOCKSTEP_OK("group", "create", "g", "--target", url, "--source", "env:PRIMARY");
    const char *text = export();
    cr_assert_null(strstr(text, "hunter2"));
    ASSERT_FIELD(text, "groups.g.source", "env:PRIMARY");
    ASSERT_TEXT(LOCKSTEP_OK("config", "import", "saved.json").out, "nothing to change\n");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT value FROM secrets"), url);
    lose_control_store();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "config", "import", "saved.json").err, "env:NAME");
}

#define WITH_ALERTS(url) "'g': {'target': 't.db', 'settings': {'alert_url': '" url "'}}"

Test(config, an_alert_url_is_a_secret_too)
{
    cr_assert_null(strstr(import(0, WITH_ALERTS("https://hooks.invalid/hunter2")).out, "hunter2"));
    cr_assert_null(strstr(export(), "hunter2"));
    ASSERT_TEXT(LOCKSTEP_OK("config", "import", "saved.json").out, "nothing to change\n");
    import(0, WITH_ALERTS("https://hooks.invalid/other"));
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT value FROM secrets"),
                "https://hooks.invalid/other");
    lose_control_store();
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "config", "import", "saved.json").err, "masked");

    import(0, WITH_ALERTS("file:hook"));
    cr_assert_eq(mkdir("site", 0700), 0);
    ASSERT_CONTAINS(LOCKSTEP_OK("config", "import", "in.json", "--control", "site/c.db").out,
                    "/site/hook");
}

Test(config, a_lost_control_store_comes_back_under_pgbench)
{
    struct pgbench bench = pgbench_new();
    pgbench_create(&bench, "bench");
    const char *text = export();
    struct process *run = LOCKSTEP_START("run", "bench");
    pgbench_await_loaded();
    pgbench_await_writes(&bench, 200);
    process_kill(run, SIGTERM);
    lose_control_store();
    pgbench_await_writes(&bench, 50);
    LOCKSTEP_OK("config", "import", "saved.json");
    ASSERT_TEXT(export(), text);
    cr_assert_eq(scene_query_int("lockstep.db", "SELECT load_due FROM mcgparms"), 0);
    LOCKSTEP_START("run", "bench");
    pgbench_assert_equal(&bench);
    cr_assert_eq(scene_query_int(bench.source, "SELECT count(*) FROM pg_replication_slots"), 1);
    LOCKSTEP_OK("failover", "bench");
}

Test(config, a_file_that_lacks_a_surviving_queue_diverges_the_group)
{
    scene_sql("t.db", "CREATE TABLE x (id); CREATE TABLE y (id)");
    import(0,
           "'g': {'target': 't.db', 'queues': {'a': {'tables': ['*']}, 'b': {'tables': ['y']}}}");
    scene_write("in.jsonl", "{\"lsn\": 5, \"changes\": [{\"op\": \"truncate\", \"table\": \"x\"},"
                            " {\"op\": \"truncate\", \"table\": \"y\"}]}\n");
    LOCKSTEP_OK("put", "g", "in.jsonl");
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    process_kill(run, SIGTERM);
    lose_control_store();
    ASSERT_CONTAINS(import(0, "'g': {'target': 't.db', 'queues': {'a': {'tables': ['*']}}}").out,
                    "diverged");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "g").err, "lacks its queue b");
}

static void insert_and_catch_up(void)
{
    scene_sql("s.db", "INSERT INTO log VALUES ('row')");
    struct process *run = LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    process_kill(run, SIGTERM);
}

Test(config, a_trusted_group_comes_back_and_a_failed_over_one_stays_closed)
{
    scene_sql("s.db", "CREATE TABLE log (note)");
    scene_sql("t.db", "CREATE TABLE log (note)");
    LOCKSTEP_OK("group", "create", "g", "--source", "s.db", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    LOCKSTEP_OK("modify", "g", "trust");
    struct process *capture = LOCKSTEP_START("capture", "g");
    AWAIT(strstr(process_err(capture), "capturing") != NULL);
    process_kill(capture, SIGTERM);
    insert_and_catch_up();
    export();
    lose_control_store();
    ASSERT_CONTAINS(
        import(3, "'g': {'source': 's.db', 'target': 't.db', 'queues': {'q': {'tables': ['*']}}}")
            .err,
        "source_token");
    LOCKSTEP_OK("config", "import", "saved.json");
    insert_and_catch_up();
    cr_assert_eq(scene_query_int("t.db", "SELECT count(*) FROM log"), 2);

    const char *lsn = report_field(LOCKSTEP_OK("failover", "g", "--json").out, "lsn");
    lose_control_store();
    ASSERT_CONTAINS(LOCKSTEP_OK("config", "import", "saved.json").out, "stays closed");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT phase FROM mcgparms"), "failed_over");
    ASSERT_FIELD(LOCKSTEP_OK("failover", "g", "--json").out, "lsn", lsn);
}

Test(config, a_group_without_its_slot_comes_back_by_a_repair)
{
    scene_sql("s.db", "CREATE TABLE log (note)");
    LOCKSTEP_OK("group", "create", "g", "--source", "s.db", "--target", "t.db");
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "verify", "g", "--repair").err, "lockstep load g");
    insert_and_catch_up();
    lose_control_store();
    scene_sql("s.db", "INSERT INTO log VALUES ('missed')");
    const char *file = "'target': 't.db', 'queues': {'q': {'tables': ['*']}}";
    ASSERT_CONTAINS(import(3, scene_format("'g': {'source': 's.db', %s}", file)).err,
                    "run: lockstep verify g --repair");
    import(0, scene_format("'g': {'source': null, %s}", file));
    LOCKSTEP_OK("modify", "g", "source=s.db");
    ASSERT_CONTAINS(LOCKSTEP_OK("verify", "g", "--repair").out, "repaired 1 missing, 0 extra");
    insert_and_catch_up();
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query("t.db", "SELECT note FROM log ORDER BY 1"), "missed\nrow\nrow");
}

Test(config, a_queue_that_has_given_up_its_last_table_is_imported)
{
    LOCKSTEP_OK("group", "create", "g", "--target", "dir:out");
    LOCKSTEP_OK("queue", "add", "old", "--group", "g", "--tables", "a");
    LOCKSTEP_OK("queue", "add", "new", "--group", "g", "--tables", "a");
    const char *text = export();
    ASSERT_CONTAINS(text, "\"tables\": []");
    lose_control_store();
    LOCKSTEP_OK("config", "import", "saved.json");
    ASSERT_TEXT(export(), text);
}
