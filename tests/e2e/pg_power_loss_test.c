/* PostgreSQL crashes with commits that it has acknowledged but not flushed. Its servers default to
 * synchronous_commit=off, so whatever Lockstep does not ask to have flushed is at risk. */
#include "base/text.h"
#include "tests/support/disk.h"
#include "tests/support/pg_server.h"
#include "tests/support/story.h"

#define MAX_SERVERS 2

TestSuite(pg_power_loss, .init = scene_enter, .fini = scene_leave);

static struct pg_server *servers[MAX_SERVERS];
static size_t server_count;
static uint64_t crash_one_in;
static int lossy_crashes;

static const char *start_server(const char *database)
{
    struct pg_server *server = pg_server_new("synchronous_commit = off\nwal_writer_delay = 10s\n"
                                             "bgwriter_lru_maxpages = 0\nautovacuum = off");
    servers[server_count++] = server;
    scene_sql(pg_server_url(server, "postgres"), "CREATE TABLE canary (n int)");
    return pg_server_url(server, database);
}

/* The canary shows that the crash did lose commits. */
static void crash(struct pg_server *server)
{
    const char *url = pg_server_url(server, "postgres");
    int64_t before = scene_query_int(url, "SELECT count(*) FROM canary");
    scene_sql(url, "SET synchronous_commit = off; INSERT INTO canary VALUES (1)");
    pg_server_crash(server);
    pg_server_start(server);
    lossy_crashes += scene_query_int(url, "SELECT count(*) FROM canary") == before;
}

static bool lose_power(void)
{
    if (scene_setting("TEST_FAULT_ROUNDS", 1) == 1 && scene_random(crash_one_in) > 0) {
        return false;
    }
    for (size_t i = 0; i < server_count; i++) {
        crash(servers[i]);
    }
    disk_lose_power();
    return true;
}

Test(pg_power_loss, at_the_target_and_the_control_store)
{
    scene_seed(20260505);
    crash_one_in = 4;
    struct fault_run fault_run = {.hazard.settle = lose_power};
    fault_run.target = start_server("target");
    fault_run.control = start_server("control");
    story_fed(&fault_run);
    cr_assert_gt(lossy_crashes, 0);
    cr_log_info("%d crashes lost commits", lossy_crashes);
}

/* Returns the last transaction that survived. */
static lsn_t crash_source(struct fault_run *fault_run)
{
    crash(servers[0]);
    lsn_t kept = scene_query_int(fault_run->source, "SELECT max(lsn) FROM history");
    cr_assert_leq(fault_run_assert_whole(fault_run), kept,
                  "the target has what the source has lost");
    return kept;
}

/* Capture asks the server for news at each heartbeat, so after these it has had its chance. */
static void await_polls(const char *source)
{
    const char *query = "SELECT reply_time FROM pg_stat_replication";
    for (int i = 0; i < 3; i++) {
        const char *last = scene_query(source, query);
        AWAIT(!text_equal(scene_query(source, query), last));
    }
}

Test(pg_power_loss, the_target_never_gets_what_the_source_can_lose)
{
    scene_seed(20260506);
    const char *unflushed = "SET synchronous_commit = off;";
    struct fault_run fault_run = {.source = start_server("source")};
    fault_run_begin(&fault_run);
    ledger_set_long_share(fault_run.ledger, INT_MAX);
    ledger_commit(fault_run.ledger, fault_run.source, unflushed, 0, 5);
    LOCKSTEP_OK("load", "g");
    cr_assert_eq(crash_source(&fault_run), 5);

    LOCKSTEP_START("run", "g");
    lsn_t kept = 5;
    for (lsn_t written = 5; kept == written; kept = crash_source(&fault_run)) {
        cr_assert_lt(kept, 200, "no commit is ever lost");
        fault_run_write(&fault_run, kept, kept + 3);
        AWAIT(ledger_position(fault_run.ledger, LEDGER_HISTORY) == kept + 3);
        written = kept + 6;
        ledger_commit(fault_run.ledger, fault_run.source, unflushed, kept + 3, written);
        await_polls(fault_run.source);
    }
    fault_run_write(&fault_run, kept, kept + 10);
    LOCKSTEP_OK("wait", "g", "--timeout", "50");
    ledger_assert_at(fault_run.ledger, kept + 10);
    fault_run_assert_failed_over(&fault_run, LOCKSTEP("failover", "g", "--json"));
    ledger_free(fault_run.ledger);
}
