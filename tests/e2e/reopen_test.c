#include "tests/support/mishap.h"
#include "tests/support/process.h"
#include "tests/support/report.h"

#include <signal.h>

static const struct bank_stream *stream;

static void arrange(void)
{
    stream = bank_enter(1, 40, NULL);
}

TestSuite(reopen, .init = arrange, .fini = scene_leave);

Test(reopen, purge_needs_a_failover)
{
    mishap_cut_feeds(stream, 30, 25, 20);
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "bank", "purgeq").err, "has not failed over");
    ASSERT_FIELD(LOCKSTEP_OK("failover", "bank", "--json").out, "stranded.accounts", "10");
}

Test(reopen, purge_deletes_only_the_named_queues_stranded_messages)
{
    mishap_cut_feeds(stream, 30, 25, 20);
    LOCKSTEP_OK("failover", "bank");
    LOCKSTEP_OK("modify", "accounts", "purgeq");
    LOCKSTEP_OK("modify", "accounts", "purgeq");
    ASSERT_TEXT(scene_query("lockstep.db.queues/accounts.db", "SELECT count(*) FROM frames"), "0");
    ASSERT_TEXT(scene_query("lockstep.db", "SELECT max_cmt_lsn FROM mcgsync ORDER BY recvq"),
                "200\n200\n250");
    bank_assert_at(stream, 200);
}

Test(reopen, running_appliers_go_on_from_the_point_and_the_group_is_diverged)
{
    struct process *run = LOCKSTEP_START("run", "bank");
    mishap_cut_feeds(stream, 30, 25, 20);
    AWAIT(bank_sums().history_rows == 20);
    LOCKSTEP_OK("failover", "bank");
    LOCKSTEP_OK("modify", "bank", "purgeq");
    LOCKSTEP_OK("modify", "bank", "reopen");
    bank_put(stream, "bank", 21, 40);
    AWAIT(bank_sums().history_rows == 40 && bank_is_balanced(bank_sums()));
    bank_assert_at(stream, 400);
    process_kill(run, SIGTERM);

    ASSERT_CONTAINS(LOCKSTEP_EXITS(3, "failover", "bank").err, "reopened");
    LOCKSTEP_OK("modify", "bank", "trust");
    ASSERT_FIELD(LOCKSTEP_OK("failover", "bank", "--json").out, "lsn", "400");
}

Test(reopen, a_heartbeat_above_the_point_hides_nothing_after_a_purge)
{
    mishap_cut_feeds(stream, 20, 20, 20);
    LOCKSTEP_OK("modify", "history", "mcgsyncoff");
    scene_write("beat.jsonl", "{\"lsn\": 390}\n");
    LOCKSTEP_OK("put", "history", "beat.jsonl");
    bank_apply_all();
    LOCKSTEP_OK("failover", "bank");
    LOCKSTEP_OK("modify", "bank", "purgeq");
    LOCKSTEP_OK("modify", "bank", "reopen");
    bank_put(stream, "bank", 21, 40);
    bank_apply_all();
    bank_assert_at(stream, 400);
}

Test(reopen, purge_makes_a_lost_queue_anew)
{
    mishap_cut_feeds(stream, 10, 10, 10);
    bank_apply_all();
    mishap_lose_queue("tellers");
    LOCKSTEP_OK("failover", "bank");
    LOCKSTEP_OK("modify", "bank", "purgeq");
    LOCKSTEP_OK("modify", "bank", "reopen");
    bank_put(stream, "bank", 11, 40);
    bank_apply_all();
    bank_assert_at(stream, 400);
}

Test(reopen, abandoning_a_failover_without_a_point_diverges_nothing)
{
    mishap_cut_feeds(stream, 10, 10, 10);
    scene_sql("lockstep.db", "UPDATE mcgparms SET phase = 'closing', generation = generation + 1");
    scene_sql("lockstep.db.queues/accounts.db", "UPDATE queue_state SET closed = 1");
    LOCKSTEP_OK("modify", "bank", "reopen");
    bank_put(stream, "bank", 11, 20);
    LOCKSTEP_OK("failover", "bank");
    bank_assert_at(stream, 200);
}

Test(reopen, trust_clears_what_the_target_remembers)
{
    mishap_cut_feeds(stream, 10, 10, 10);
    LOCKSTEP_OK("modify", "history", "skiptrans=50");
    bank_apply_all();
    LOCKSTEP_EXITS(3, "failover", "bank", "--dry-run");
    LOCKSTEP_OK("modify", "bank", "trust");
    LOCKSTEP_OK("failover", "bank", "--dry-run");
}
