/* Hints, run through a shell or at the server just as they are printed. */
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <string.h>
#include <unistd.h>

TestSuite(hints, .init = scene_enter, .fini = scene_leave);

/* What follows `lead` in `text`, up to `end` or the end of its line. */
static const char *between(const char *text, const char *lead, const char *end)
{
    ASSERT_CONTAINS(text, lead);
    const char *start = strstr(text, lead) + strlen(lead);
    const char *line = scene_format("%.*s", (int)strcspn(start, "\n"), start);
    const char *stop = end != NULL ? strstr(line, end) : NULL;
    return stop != NULL ? scene_format("%.*s", (int)(stop - line), line) : line;
}

static int shell(const char *command)
{
    const char *script = scene_format("lockstep() { \"$0\" \"$@\"; }; %s", command);
    return process_wait(process_start(ARGV("sh", "-c", script, process_lockstep_path()))).code;
}

static void follow(const char *text, const char *lead)
{
    const char *command = between(text, lead, NULL);
    cr_assert_eq(shell(command), 0, "%s", command);
}

static void define(const char *source, const char *target)
{
    LOCKSTEP_OK("group", "create", "g", "--source", source, "--target", target);
    LOCKSTEP_OK("queue", "add", "q", "--group", "g", "--tables", "*");
}

Test(hints, replacing_rows_touches_only_the_tables_that_were_named)
{
    static const char *const tables[] = {"\"a*\"", "\"it's, \"\"$(touch ran)\"", "ab"};
    for (size_t i = 0; i < 3; i++) {
        const char *make = scene_format("CREATE TABLE %s (id integer PRIMARY KEY);"
                                        "INSERT INTO %s VALUES ",
                                        tables[i], tables[i]);
        scene_sql("source.db", scene_format("%s (1)", make));
        scene_sql("target.db", scene_format("%s (2)", make));
    }
    define("source.db", "target.db");
    follow(LOCKSTEP_EXITS(2, "load", "g", "--tables", "a[*],it*").err, "run: ");
    for (size_t i = 0; i < 3; i++) {
        ASSERT_TEXT(scene_query("target.db", scene_format("SELECT id FROM %s", tables[i])),
                    i < 2 ? "1" : "2");
    }
    cr_assert_neq(access("ran", F_OK), 0);
}

static const char *why_not_applied(void)
{
    return LOCKSTEP("wait", "g", "--timeout", "0.3").err;
}

Test(hints, those_for_a_held_or_closed_group_get_it_moving)
{
    scene_sql("source.db", "CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (1)");
    scene_sql("target.db", "CREATE TABLE t (id integer PRIMARY KEY)");
    define("source.db", "target.db");
    follow(report_status("reason"), "finish it with: ");
    LOCKSTEP_START("run", "g");
    LOCKSTEP_OK("wait", "g");

    LOCKSTEP_OK("modify", "g", "pause",
                scene_format("applyupto=%s", report_status("queues.0.applied_lsn")));
    scene_sql("source.db", "INSERT INTO t VALUES (2)");
    AWAIT(strstr(why_not_applied(), "resume") != NULL);
    follow(why_not_applied(), "hint: run: ");
    AWAIT(strstr(why_not_applied(), "applyupto=none") != NULL);
    follow(why_not_applied(), "hint: run: ");
    LOCKSTEP_OK("wait", "g");

    scene_sql("target.db", "INSERT INTO t VALUES (3)");
    scene_sql("source.db", "INSERT INTO t VALUES (3)");
    AWAIT(report_status_is("verdict", "blocked"));
    scene_sql("target.db", "DELETE FROM t WHERE id = 3");
    follow(report_status("hint"), "then run: ");
    LOCKSTEP_OK("wait", "g");
    LOCKSTEP_OK("failover", "g");
    ASSERT_TEXT(scene_query("target.db", "SELECT id FROM t ORDER BY 1"), "1\n2\n3");

    follow(LOCKSTEP_EXITS(1, "load", "g").err, "run: ");
    ASSERT_TEXT(report_status("failover"), "null");
}

Test(hints, those_for_a_slot_copy_again_or_free_it)
{
    const char *source = pg_server_url(pg_server_new(NULL), "postgres");
    scene_sql(source, "CREATE TABLE t (id integer PRIMARY KEY)");
    define(source, "target.db");
    LOCKSTEP_OK("load", "g");
    scene_query(source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    scene_sql(source, "INSERT INTO t VALUES (1)");
    follow(report_status("source.captures.0.last_hint"), "with: ");
    ASSERT_TEXT(scene_query("target.db", "SELECT id FROM t"), "1");

    scene_query(source, "SELECT pg_create_physical_replication_slot('theirs')");
    scene_sql(source, between(LOCKSTEP_OK("modify", "g", "source=none").err, "run there: ", NULL));
    ASSERT_TEXT(scene_query(source, "SELECT slot_name FROM pg_replication_slots"), "theirs");
}

Test(hints, owning_a_superusers_table_does_not_take_that_role)
{
    const char *source = pg_server_url(pg_server_new(NULL), "postgres");
    scene_sql(source,
              "CREATE ROLE \"a\"\"b\" LOGIN REPLICATION;"
              "GRANT CREATE ON DATABASE postgres TO \"a\"\"b\";"
              "CREATE TABLE \"T t\" (id integer PRIMARY KEY); INSERT INTO \"T t\" VALUES (1)");
    define(scene_format("%s?user=a%%22b", source), "target.db");
    scene_sql(source, between(LOCKSTEP_EXITS(2, "load", "g").err, "run: ", NULL));
    LOCKSTEP_OK("load", "g");
    ASSERT_TEXT(scene_query("target.db", "SELECT id FROM \"T t\""), "1");
    ASSERT_TEXT(scene_query(source, "SELECT pg_has_role('a\"b', 'postgres', 'MEMBER')::int"), "0");
}

Test(hints, making_a_token_keeps_a_file_that_is_there)
{
    scene_sql("source.db", "CREATE TABLE t (id integer PRIMARY KEY)");
    define("source.db", "target.db");
    scene_write("token", "0123456789abcdef0123456789abcdef\n");
    const char *refusal = LOCKSTEP_EXITS(2, "serve", "--listen", "127.0.0.1:0", "--token-file",
                                         "token", "--channel-token-file", "token")
                              .err;
    const char *command = between(refusal, "run: ", ", and give");
    cr_assert_eq(shell(command), 0);
    cr_assert_eq(shell("test -s read-token && cp read-token before"), 0);
    cr_assert_neq(shell(command), 0);
    cr_assert_eq(shell("cmp read-token before"), 0);
}
