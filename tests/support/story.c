#include "tests/support/story.h"

#include "base/text.h"
#include "tests/support/disk.h"

static void put(struct fault_run *fault_run, const char *name, lsn_t after, lsn_t through)
{
    fault_run_write(fault_run, after, through);
    fault_run_put(fault_run, name, through);
}

/* Each applier waits for what the other publishes, which a power loss can undo. */
static void apply_through(struct fault_run *fault_run, lsn_t lsn)
{
    for (int round = 0; ledger_position(fault_run->ledger, LEDGER_ACCOUNTS) < lsn ||
                        ledger_position(fault_run->ledger, LEDGER_HISTORY) < lsn;
         round++) {
        cr_assert_lt(round, 100, "LSN %" PRI_LSN " is never applied", lsn);
        FAULT_RUN_OK(fault_run, "apply", round % 2 == 0 ? "history" : "books", "--once");
    }
    ledger_assert_at(fault_run->ledger, lsn);
}

/* Every first update of an account finds its row missing. */
static void meet_conflicts(struct fault_run *fault_run)
{
    scene_sql(fault_run->target, "DELETE FROM accounts");
    disk_sync();
    fault_run->may_refuse = true;
    put(fault_run, "g", 0, 10);
    FAULT_RUN_OK(fault_run, "modify", "books", "sync=off");
    while (scene_query_int(fault_run->control, "SELECT max(stopped) FROM mcgsync") == 0) {
        FAULT_RUN_EXITS(fault_run, 1, "apply", "books", "--once");
    }
    FAULT_RUN_OK(fault_run, "modify", "books", "sync=on", "conflict=force", "resume");
    fault_run->may_refuse = false;
    apply_through(fault_run, 10);
    ASSERT_TEXT(
        scene_query(fault_run->control, "SELECT count(*) FROM exceptions WHERE is_applied = 1"),
        scene_query(fault_run->target, "SELECT count(*) FROM accounts"));
}

static void change_settings(struct fault_run *fault_run)
{
    FAULT_RUN_OK(fault_run, "modify", "history", "tables+=branches");
    fault_run->branches_go_with = LEDGER_HISTORY;
    FAULT_RUN_OK(fault_run, "modify", "g", "applyupto=25");
    put(fault_run, "books", 20, 30);
    FAULT_RUN_EXITS(fault_run, 3, "modify", "books", "tables+=branches");
    fault_run_put(fault_run, "g", 30);
    apply_through(fault_run, 25);
    FAULT_RUN_OK(fault_run, "modify", "g", "applyupto=none");
}

static void fail_over_at(struct fault_run *fault_run, lsn_t lsn)
{
    fault_run_assert_failed_over(fault_run, FAULT_RUN_OK(fault_run, "failover", "g", "--json"));
    ledger_assert_at(fault_run->ledger, lsn);
    cr_assert(scene_query_int(fault_run->control, "SELECT failover_lsn FROM mcgparms") > 0);
}

static void fail_over_target_alone(struct fault_run *fault_run, lsn_t lsn)
{
    fault_run->may_refuse = true;
    struct outcome outcome =
        FAULT_RUN_OK(fault_run, "failover", "g", "--target", fault_run->target, "--json");
    fault_run_assert_failed_over(fault_run, outcome);
    ledger_assert_at(fault_run->ledger, lsn);
    /* A reopen only warns of a target that fails. */
    while (scene_query_int(fault_run->target,
                           "SELECT count(*) FROM lockstep_groups WHERE stage <> 'following'") > 0) {
        FAULT_RUN_OK(fault_run, "modify", "g", "reopen");
    }
    ASSERT_CONTAINS(scene_query(fault_run->target, "SELECT diverged FROM lockstep_position"),
                    "reopened");
}

void story_fed(struct fault_run *fault_run)
{
    fault_run_begin(fault_run);
    meet_conflicts(fault_run);
    fault_run_write(fault_run, 10, 20);
    fault_run_live(fault_run, ARGV("g"), 20);
    change_settings(fault_run);

    put(fault_run, "history", 30, 32);
    put(fault_run, "books", 30, 40);
    apply_through(fault_run, 32);
    put(fault_run, "history", 32, 35);
    fail_over_at(fault_run, 35);
    LOCKSTEP_EXITS(1, "put", "g", "/dev/null");

    FAULT_RUN_OK(fault_run, "modify", "g", "purgeq");
    fault_run->may_refuse = true;
    FAULT_RUN_OK(fault_run, "modify", "g", "reopen");
    FAULT_RUN_OK(fault_run, "modify", "g", "trust");
    fault_run->may_refuse = false;
    put(fault_run, "g", 35, 45);
    apply_through(fault_run, 45);
    cr_assert(scene_query_int(fault_run->control, "SELECT count(apply_latency) FROM applymon") > 0);
    fail_over_target_alone(fault_run, 45);
    fault_run_end(fault_run);
}

static void capture(struct fault_run *fault_run, const char *const *names, lsn_t after,
                    lsn_t through)
{
    fault_run_write(fault_run, after, through);
    fault_run_live(fault_run, names, through);
    fault_run->may_refuse = false;
}

static void lose_slots(const char *source)
{
    if (text_starts_with(source, "postgresql:")) {
        AWAIT(scene_query_int(source, "SELECT count(*) FROM pg_replication_slots WHERE active") ==
              0);
        scene_sql(source, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
        return;
    }
    const char *slots =
        scene_query(source, "SELECT name FROM sqlite_schema WHERE name GLOB '*_slots'");
    scene_sql(source, scene_format("DELETE FROM \"%s\"", slots));
}

static void load_again(struct fault_run *fault_run, lsn_t after, lsn_t through)
{
    fault_run->may_refuse = true;
    fault_run_write(fault_run, after, through);
    FAULT_RUN_OK(fault_run, "load", "g", "--truncate");
    ledger_assert_at(fault_run->ledger, through);
}

/* Once the gap is mended, a repeat is an ordinary repair, which needs the group to be running.
 * A look that the hazard has stopped finds no gap either. */
static void mend(struct fault_run *fault_run, lsn_t through)
{
    const char *script = "\"$0\" verify g 2>&1 | grep -q 'verify g --repair' || exit 0;"
                         " exec \"$0\" verify g --repair";
    const char *const *argv = ARGV("sh", "-c", script, process_lockstep_path());
    for (int round = 0; text_equal(fault_run_command(fault_run, 0, argv).out, "") &&
                        ledger_position(fault_run->ledger, LEDGER_HISTORY) < through;
         round++) {
        cr_assert_lt(round, 100, "the gap is never found");
    }
    ledger_assert_at(fault_run->ledger, through);
}

void story_captured(struct fault_run *fault_run)
{
    fault_run_begin(fault_run);
    fault_run->may_refuse = true;
    fault_run_write(fault_run, 0, 5);
    FAULT_RUN_OK(fault_run, "load", "g");
    ledger_assert_at(fault_run->ledger, 5);
    capture(fault_run, ARGV("g"), 5, 15);
    fault_run->awaits_trim = false;
    capture(fault_run, ARGV("books", "history"), 15, 25);

    /* What is committed here is both copied and captured. */
    load_again(fault_run, 25, 28);
    capture(fault_run, ARGV("g"), 28, 32);
    lose_slots(fault_run->source);
    load_again(fault_run, 32, 35);
    capture(fault_run, ARGV("g"), 35, 40);
    lose_slots(fault_run->source);
    fault_run->may_refuse = true;
    fault_run_write(fault_run, 40, 43);
    mend(fault_run, 43);
    capture(fault_run, ARGV("g"), 43, 45);
    fail_over_at(fault_run, 45);
    fault_run_end(fault_run);
}
