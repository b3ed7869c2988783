/* Executes the shell blocks of the README's walk-through and of the runbook, as they are written.
 */
#include "tests/support/pg_server.h"
#include "tests/support/report.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPENING "\n```sh\n"
#define WALK_THROUGH "## Replicate PostgreSQL"

static struct pg_server *primary;
static const char *source;
static const char *target;

/* The text from a heading to the next of its level. */
static const char *section(const char *file, const char *heading)
{
    const char *start = strstr(scene_read(scene_source(file)), scene_format("\n%s\n", heading));
    cr_assert_not_null(start, "%s has no section %s", file, heading);
    const char *end = strstr(start + 1, "\n## ");
    return scene_format("%.*s", end != NULL ? (int)(end - start) : (int)strlen(start), start);
}

/* Runs the next block of *text and moves past it. What it starts in the background goes on. */
static struct process *run_block(const char **text)
{
    const char *start = strstr(*text, OPENING);
    cr_assert_not_null(start, "no shell block is left in: %s", *text);
    start += strlen(OPENING);
    *text = strstr(start, "\n```");
    cr_assert_not_null(*text);
    const char *script = scene_format("%.*s\n", (int)(*text - start), start);
    (void)unlink("block-ended");
    struct process *shell = process_start(ARGV(
        "bash", "-ec", scene_format("%strap 'kill $!; wait' TERM; : >block-ended; wait", script)));
    AWAIT(access("block-ended", F_OK) == 0 || !process_running(shell));
    cr_assert_eq(access("block-ended", F_OK), 0, "%s%s%s", script, process_out(shell),
                 process_err(shell));
    return shell;
}

static void run_runbook(const char *heading)
{
    const char *text = section("docs/guides/failover.md", heading);
    do {
        run_block(&text);
    } while (strstr(text, OPENING) != NULL);
}

static void arrange(void)
{
    scene_enter();
    primary = pg_server_new(NULL);
    source = pg_server_url(primary, "bank");
    target = pg_server_url(pg_server_new(NULL), "bank");
    scene_sql(source,
              "CREATE TABLE accounts (id serial PRIMARY KEY, balance numeric CHECK (balance >= 0));"
              "CREATE TABLE history (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
              " account int REFERENCES accounts);"
              "INSERT INTO accounts (balance) SELECT 10 FROM generate_series(1, 100);"
              "CREATE MATERIALIZED VIEW total AS SELECT sum(balance) FROM accounts");
    cr_assert_eq(symlink(process_lockstep_path(), "lockstep"), 0);
    cr_assert_eq(symlink(pg_server_program("psql"), "psql"), 0);
    setenv("PATH", scene_format("%s:%s", scene_path("."), getenv("PATH")), 1);
    setenv("SOURCE", source, 1);
    setenv("TARGET", target, 1);
}

TestSuite(docs, .init = arrange, .fini = scene_leave);

static void deposit(void)
{
    scene_sql(source, "UPDATE accounts SET balance = balance + 5 WHERE id = 7;"
                      "INSERT INTO history (account) VALUES (7)");
}

static void assert_target_takes_writes(int64_t deposits)
{
    cr_assert_eq(scene_query_int(target, "SELECT sum(balance) FROM accounts"), 1000 + 5 * deposits);
    cr_assert_eq(scene_query_int(target, "SELECT count(*) FROM history"), deposits);
    scene_sql(target, "INSERT INTO accounts (balance) VALUES (1);"
                      "INSERT INTO history (account) VALUES (1)");
}

Test(docs, the_walk_through_ends_with_a_target_that_takes_writes)
{
    const char *text = section("README.md", WALK_THROUGH);
    run_block(&text);
    deposit();
    run_block(&text);
    pg_assert_equal(source, target, "accounts");
    pg_server_crash(primary);
    run_block(&text);
    cr_assert_null(strstr(text, OPENING), "a block is not tested: %s", text);
    assert_target_takes_writes(1);
}

static void follow_runbook(bool source_survives)
{
    const char *text = section("README.md", WALK_THROUGH);
    struct process *run = run_block(&text);
    run_block(&text);
    run_runbook("## Beforehand");
    deposit();
    deposit();
    run_runbook("## 1. Fence the old primary");
    if (!source_survives) {
        pg_server_crash(primary);
    }
    run_runbook("## 2. See what a failover would give");
    run_runbook("## 3. Fail over");
    ASSERT_FIELD(scene_read("failover.json"), "consistent", "true");
    ASSERT_CONTAINS(scene_read("failover.json"), "total");
    run_runbook("## 4. Make the target ready");
    ASSERT_TEXT(scene_query(target, "SELECT * FROM total"), "1010");
    process_kill(run, SIGTERM);
    run_runbook("## 5. Clean up");
    LOCKSTEP_EXITS(2, "status", "bank");
    assert_target_takes_writes(2);
}

Test(docs, the_runbook_switches_over_and_back)
{
    const char *text = section("README.md", WALK_THROUGH);
    struct process *run = run_block(&text);
    run_block(&text);
    deposit();
    text = section("docs/guides/failover.md", "## A planned switchover");
    run_block(&text);
    assert_target_takes_writes(1);
    process_kill(run, SIGTERM);
    run_block(&text);
    cr_assert_null(strstr(text, OPENING), "a block is not tested: %s", text);
    deposit();
    LOCKSTEP_OK("wait", "bank", "--timeout", "50");
    ASSERT_TEXT(scene_query(target, "SELECT id FROM history ORDER BY 1"), "1\n2\n3");
    pg_assert_equal(source, target, "accounts");
}

Test(docs, the_runbook_works_with_the_source_lost)
{
    follow_runbook(false);
}

Test(docs, the_runbook_leaves_nothing_at_a_source_that_survives)
{
    follow_runbook(true);
    ASSERT_TEXT(scene_query(source, "SELECT slot_name FROM pg_replication_slots"
                                    " UNION ALL SELECT pubname FROM pg_publication"),
                "");
}
