/* modify, against running appliers. */
#include "base/mem.h"
#include "tests/support/bank.h"
#include "tests/support/freeze.h"
#include "tests/support/process.h"
#include "tests/support/scene.h"

#include <signal.h>
#include <string.h>

static const struct bank_stream *stream;
static struct process *appliers[BANK_QUEUE_COUNT];

static void set_up(void)
{
    stream = bank_enter(6, 20, NULL);
}

TestSuite(modify, .init = set_up, .fini = scene_leave);

static const char *control(const char *query)
{
    return scene_query("lockstep.db", query);
}

static void await_all(const char *condition)
{
    const char *query = scene_format("SELECT count(*) FROM mcgsync WHERE %s", condition);
    AWAIT(scene_query_int("lockstep.db", query) == BANK_QUEUE_COUNT);
}

Test(modify, one_bad_word_changes_nothing)
{
    const char *bad[] = {"colour=red",  "agents=0", "frobnicate",      "applyupto=5",
                         "mcgsyncon",   "resume",   "tables-=absent",  "tables+=public.",
                         "skiptrans=x", "trust",    "ignore_tables=a", "purgeq"};
    const char *before = LOCKSTEP_OK("queue", "list", "--json").out;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        LOCKSTEP_EXITS(2, "modify", "history", "conflict=force", "pause", "mcgsyncoff", bad[i]);
    }
    ASSERT_TEXT(LOCKSTEP_OK("queue", "list", "--json").out, before);
}

Test(modify, a_queue_overrides_its_group_until_default)
{
    ASSERT_TEXT(LOCKSTEP_OK("modify", "history", "Conflict=IGNORE", "pause").out,
                "queue history: conflict=ignore, paused\n");
    LOCKSTEP_OK("modify", "bank", "conflict=force");
    ASSERT_CONTAINS(LOCKSTEP_OK("queue", "show", "history").out, " ignore\n");
    LOCKSTEP_OK("modify", "history", "conflict=default");
    ASSERT_CONTAINS(LOCKSTEP_OK("queue", "show", "history").out, " force\n");
}

Test(modify, sync_is_switched_live)
{
    const char *states = "SELECT state FROM mcgsync ORDER BY recvq";
    bank_start_appliers(appliers);
    bank_put(stream, "accounts", 1, 5);
    LOCKSTEP_OK("modify", "bank", "mcgsyncoff");
    ASSERT_TEXT(control(states), "I\nI\nI");
    AWAIT(bank_sums().accounts == bank_expected(stream, bank_lsn(5)).accounts);
    AWAIT(scene_query_int("lockstep.db", "SELECT max(max_cmt_lsn) FROM mcgsync") == bank_lsn(5));
    LOCKSTEP_OK("modify", "bank", "mcgsyncon");
    ASSERT_TEXT(control(states), "A\nN\nN");
}

Test(modify, rule_6_a_pause_is_in_force_when_the_command_returns)
{
    bank_start_appliers(appliers);
    LOCKSTEP_OK("modify", "bank", "pause");
    ASSERT_TEXT(control("SELECT min(applier_generation = generation) FROM mcgsync, mcgparms"), "1");
    bank_put(stream, "bank", 1, 20);
    await_all("max_cmt_lsn = 200");
    bank_assert_at(stream, LSN_NONE);
    LOCKSTEP_OK("modify", "bank", "resume");
    await_all("applied_lsn = 200");
    bank_assert_at(stream, bank_lsn(20));
}

Test(modify, rule_6_an_unacknowledged_change_times_out_but_is_stored)
{
    bank_start_appliers(appliers);
    freeze(process_pid(appliers[0]));
    struct outcome late = LOCKSTEP_EXITS(5, "modify", "accounts", "pause", "--timeout", "0.1");
    ASSERT_CONTAINS(late.err, "is stored");
    ASSERT_TEXT(control("SELECT recvq FROM recvqueues WHERE paused"), "accounts");
}

Test(modify, rule_6_a_killed_commands_hold_ends)
{
    bank_start_appliers(appliers);
    freeze(process_pid(appliers[0]));
    struct process *command = LOCKSTEP_START("modify", "bank", "applyupto=50");
    AWAIT(strcmp(control("SELECT hold_kind FROM mcgparms"), "frozen") == 0);
    process_kill(command, SIGKILL);
    cr_assert(kill(process_pid(appliers[0]), SIGCONT) == 0);
    bank_put(stream, "bank", 1, 20);
    await_all("applied_lsn = 200");
    bank_assert_at(stream, bank_lsn(20));
}

Test(modify, rule_6_applyupto_is_refused_below_what_is_applied)
{
    bank_start_appliers(appliers);
    LOCKSTEP_OK("modify", "bank", "applyupto=100");
    bank_put(stream, "bank", 1, 20);
    await_all("max_cmt_lsn = 200 AND applied_lsn = 100");
    ASSERT_CONTAINS(LOCKSTEP_EXITS(2, "modify", "bank", "applyupto=90").err, "possible is LSN 100");
    ASSERT_TEXT(control("SELECT applyupto_lsn FROM mcgparms"), "100");
    bank_assert_at(stream, 100);
    LOCKSTEP_OK("modify", "bank", "applyupto=none");
    await_all("applied_lsn = 200");
    bank_assert_at(stream, 200);
}

Test(modify, skiptrans_clears_its_stop_and_spares_what_is_applied)
{
    LOCKSTEP_OK("modify", "bank", "mode=received");
    scene_sql(BANK_TARGET, "CREATE UNIQUE INDEX one_a_teller ON history (teller)");
    scene_write("in.jsonl", "{\"lsn\":1,\"changes\":[{\"op\":\"insert\",\"table\":\"history\","
                            "\"row\":{\"teller\":1}}]}\n"
                            "{\"lsn\":2,\"changes\":[{\"op\":\"insert\",\"table\":\"history\","
                            "\"row\":{\"teller\":1}}]}\n"
                            "{\"lsn\":3,\"changes\":[{\"op\":\"insert\",\"table\":\"history\","
                            "\"row\":{\"teller\":3}}]}\n");
    bank_start_appliers(appliers);
    LOCKSTEP_OK("put", "bank", "in.jsonl");
    await_all("stopped_lsn = 2 OR applied_lsn = 3");
    LOCKSTEP_EXITS(2, "modify", "history", "skiptrans=1");
    LOCKSTEP_EXITS(2, "modify", "bank", "skiptrans=1");
    ASSERT_TEXT(LOCKSTEP_OK("modify", "bank", "skiptrans=2").out,
                "group bank: history will skip LSN 2\n");
    await_all("applied_lsn = 3");
    ASSERT_TEXT(scene_query(BANK_TARGET, "SELECT teller FROM history ORDER BY 1"), "1\n3");
    ASSERT_TEXT(control("SELECT DISTINCT lsn FROM exceptions WHERE reason = 'skipped'"), "2");
}

Test(modify, running_appliers_follow_a_new_target)
{
    bank_start_appliers(appliers);
    scene_sql("other.db", scene_read(scene_data("bank.sql")));
    LOCKSTEP_OK("modify", "bank", "target=other.db");
    bank_put(stream, "bank", 1, 20);
    await_all("applied_lsn = 200");
    cr_assert_eq(scene_query_int("other.db", "SELECT count(*) FROM history"), 20);
    bank_assert_at(stream, LSN_NONE);
}
