#include "tests/support/story.h"

#include "base/text.h"
#include "tests/support/disk.h"

static void put(struct drill *drill, const char *name, lsn_t after, lsn_t through)
{
    drill_write(drill, after, through);
    drill_put(drill, name, through);
}

/* Each applier waits for what the other publishes, which a power loss can undo. */
static void apply_through(struct drill *drill, lsn_t lsn)
{
    for (int round = 0; ledger_position(drill->ledger, LEDGER_ACCOUNTS) < lsn ||
                        ledger_position(drill->ledger, LEDGER_HISTORY) < lsn;
         round++) {
        cr_assert_lt(round, 100, "LSN %" PRI_LSN " is never applied", lsn);
        DRILL_OK(drill, "apply", round % 2 == 0 ? "history" : "books", "--once");
    }
    ledger_assert_at(drill->ledger, lsn);
}

/* Every first update of an account finds its row missing. */
static void meet_conflicts(struct drill *drill)
{
    scene_sql(drill->target, "DELETE FROM accounts");
    disk_sync();
    drill->may_refuse = true;
    put(drill, "g", 0, 10);
    DRILL_OK(drill, "modify", "books", "sync=off");
    while (scene_query_int(drill->control, "SELECT max(stopped) FROM mcgsync") == 0) {
        DRILL_EXITS(drill, 1, "apply", "books", "--once");
    }
    DRILL_OK(drill, "modify", "books", "sync=on", "conflict=force", "resume");
    drill->may_refuse = false;
    apply_through(drill, 10);
    ASSERT_TEXT(scene_query(drill->control, "SELECT count(*) FROM exceptions WHERE is_applied = 1"),
                scene_query(drill->target, "SELECT count(*) FROM accounts"));
}

/* A repeat of a change that was stored is refused, so the drill cannot simply run it again. */
static void move_branches(struct drill *drill, const char *queue, const char *change)
{
    const char *script = "\"$0\" modify \"$1\" \"$2\"; code=$?; [ $code = 2 ] || exit $code";
    drill_run(drill, 0, ARGV("sh", "-c", script, process_lockstep_path(), queue, change));
}

static void change_settings(struct drill *drill)
{
    /* Tables move only once mcgsync, which a power loss sets back, shows the queues as drained.
     * A durable write to the control store keeps that. */
    LOCKSTEP_OK("apply", "books", "--once");
    LOCKSTEP_OK("apply", "history", "--once");
    LOCKSTEP_OK("modify", "g", "agents=3");
    move_branches(drill, "books", "tables-=branches");
    move_branches(drill, "history", "tables+=branches");
    drill->branches_go_with = LEDGER_HISTORY;
    DRILL_OK(drill, "modify", "g", "applyupto=25");
    put(drill, "g", 20, 30);
    apply_through(drill, 25);
    DRILL_OK(drill, "modify", "g", "applyupto=none");
}

static void fail_over_at(struct drill *drill, lsn_t lsn)
{
    drill_assert_failed_over(drill, DRILL_OK(drill, "failover", "g", "--json"));
    ledger_assert_at(drill->ledger, lsn);
    cr_assert(scene_query_int(drill->control, "SELECT failover_lsn FROM mcgparms") > 0);
}

void story_fed(struct drill *drill)
{
    drill_begin(drill);
    meet_conflicts(drill);
    drill_write(drill, 10, 20);
    drill_live(drill, ARGV("g"), 20);
    change_settings(drill);

    put(drill, "history", 30, 32);
    put(drill, "books", 30, 40);
    apply_through(drill, 32);
    put(drill, "history", 32, 35);
    fail_over_at(drill, 35);
    LOCKSTEP_EXITS(1, "put", "g", "/dev/null");

    DRILL_OK(drill, "modify", "g", "purgeq");
    drill->may_refuse = true;
    DRILL_OK(drill, "modify", "g", "reopen");
    DRILL_OK(drill, "modify", "g", "trust");
    drill->may_refuse = false;
    put(drill, "g", 35, 45);
    apply_through(drill, 45);
    cr_assert(scene_query_int(drill->control, "SELECT count(apply_latency) FROM applymon") > 0);
    drill_end(drill);
}

static void capture(struct drill *drill, const char *const *names, lsn_t after, lsn_t through)
{
    drill_write(drill, after, through);
    drill_live(drill, names, through);
    drill->may_refuse = false;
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

static void load_again(struct drill *drill, lsn_t after, lsn_t through)
{
    drill->may_refuse = true;
    drill_write(drill, after, through);
    DRILL_OK(drill, "load", "g", "--truncate");
    ledger_assert_at(drill->ledger, through);
}

void story_captured(struct drill *drill)
{
    drill_begin(drill);
    drill->may_refuse = true;
    drill_write(drill, 0, 5);
    DRILL_OK(drill, "load", "g");
    ledger_assert_at(drill->ledger, 5);
    capture(drill, ARGV("g"), 5, 15);
    drill->awaits_trim = false;
    capture(drill, ARGV("books", "history"), 15, 25);

    /* What is committed here is both copied and captured. */
    load_again(drill, 25, 28);
    capture(drill, ARGV("g"), 28, 32);
    lose_slots(drill->source);
    load_again(drill, 32, 35);
    capture(drill, ARGV("g"), 35, 40);
    fail_over_at(drill, 40);
    drill_end(drill);
}
