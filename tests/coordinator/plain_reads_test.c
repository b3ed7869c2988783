#include "coordinator/rules/plain_reads.h"

#include "base/mem.h"
#include "tests/support/scene.h"

static struct queue_state queues[2];
static struct verdict_queue applied[2];
static struct group_state group;
static struct plain_reads_facts facts;

/* Two queues in atomic mode that have applied through 90. */
static void arrange(void)
{
    static const char *const names[] = {"a", "b"};
    struct settings settings = settings_default();
    settings.mode = MODE_ATOMIC;
    settings.commit_order = COMMIT_ANY;
    settings.agents = 4;
    for (size_t i = 0; i < 2; i++) {
        queues[i] = (struct queue_state){.name = names[i], .settings = settings};
        applied[i] = (struct verdict_queue){.progress = {.watermark = 90, .highest_lsn = 85}};
    }
    group = (struct group_state){.settings = settings, .queues = queues, .queue_count = 2};
    facts = (struct plain_reads_facts){applied, .target_is_parallel = true};
}

TestSuite(plain_reads, .init = arrange);

static void expect(const char *cause, const char *reason)
{
    struct plain_reads reads = plain_reads_judge(&group, &facts);
    ASSERT_TEXT(plain_reads_cause_name(reads.cause), cause);
    ASSERT_CONTAINS(reads.reason, reason);
    cr_assert_eq(reads.reason[0] == '\0', reads.cause == READS_CONSISTENT);
}

Test(plain_reads, several_queues_need_atomic_mode_and_sync_until_a_failover)
{
    expect("consistent", "");
    group.settings.mode = MODE_RECEIVED;
    expect("mode", "mode=received");
    group.settings.mode = MODE_STEP;
    expect("mode", "mode=step");
    queues[1].settings.sync = false;
    expect("sync_off", "queue b");
    group.phase = GROUP_FAILED_OVER;
    expect("consistent", "");
}

Test(plain_reads, one_queue_needs_only_to_commit_in_source_order)
{
    group.queue_count = 1;
    expect("consistent", "");
    queues[0].settings.sync = false;
    expect("commit_order", "queue a");
    queues[0].settings.sync = true;
    group.settings.mode = MODE_RECEIVED;
    expect("commit_order", "queue a");
    facts.target_is_parallel = false;
    expect("consistent", "");
    facts.target_is_parallel = true;
    queues[0].settings.commit_order = COMMIT_SOURCE;
    expect("consistent", "");
}

Test(plain_reads, every_queue_must_reach_the_highest_row_applied_or_copied)
{
    applied[0].progress.watermark = 120;
    expect("consistent", "");
    applied[0].progress.highest_lsn = 91;
    expect("catching_up", "from LSN 91, but queue b has applied only through LSN 90");
    queues[1].start_lsn = 91;
    expect("consistent", "");
    applied[0].latest_copy = &(struct table_copy){(char[]){"t"}, 92};
    expect("catching_up", "from LSN 92");
}

Test(plain_reads, rows_that_are_not_the_sources_come_before_any_other_cause)
{
    group.settings.mode = MODE_RECEIVED;
    applied[1].lost_copy = "lost";
    expect("diverged", "copy of table lost");
    facts.differing_table = "wrong";
    expect("diverged", "table wrong");
    applied[1].progress.diverged = mem_strdup("skipped");
    expect("diverged", "skipped");
    group.diverged = "reopened";
    expect("diverged", "reopened");
    facts.is_rewriting = true;
    expect("loading", "repair");
    queues[1].loading = true;
    expect("loading", "due");
    facts.target_is_unreadable = true;
    expect("target_unreachable", "cannot be read");
    progress_free(&applied[1].progress);
}
