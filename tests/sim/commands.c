#include "tests/sim/commands.h"

#include "applier/applier.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "ops/common/consistent_snapshot.h"
#include "ops/modify/modify.h"
#include "tests/sim/control.h"
#include "tests/sim/promises.h"
#include "tests/sim/source.h"

#include <stdlib.h>

/* Shorter than the longest freeze, so that commands also time out. */
#define TIMEOUT_MS 300

void command_apply(void)
{
    struct applier_options options = {.queue = stored.queues[kernel_process()->queue].name};
    struct applier_report report;
    struct error err = {0};
    if (!applier_run(NULL, &options, &report, &err)) {
        sim_trace("exits: %s", err.message);
    }
}

bool command_modify(const char *name, const char *word)
{
    struct buf summary = {0};
    struct error err = {0};
    sim_trace("modify %s %s", name, word);
    bool ok = modify(NULL, name, &word, 1, TIMEOUT_MS, &summary, &err) && !kernel_process()->dead;
    sim_trace("modify: %s", ok ? "done" : err.message);
    if (ok) {
        sim_count(EVENT_setting_changed);
        promises_note_modified();
    }
    buf_free(&summary);
    return ok;
}

static void hold_at_random(void)
{
    int transaction = (int)sim_random(history.transaction_count);
    char *word =
        sim_one_in(2)
            ? mem_format("applyupto=%" PRI_LSN, source_lsn(transaction) + sim_random(2) * 7)
            : mem_format("applyupto=%s", timestamp_iso(history.time_us[transaction]).text);
    if (command_modify(GROUP, word)) {
        sim_count(EVENT_applyupto_held);
    }
    free(word);
}

void command_modify_at_random(void)
{
    static const char *const for_group[] = {"applyupto=none", "mode=step",   "mode=received",
                                            "mode=atomic",    "mode=atomic", "step_ms=300",
                                            "resume"};
    static const char *const for_either[] = {"sync=off",
                                             "sync=on",
                                             "sync=on",
                                             "pause",
                                             "resume",
                                             "agents=1",
                                             "agents=4",
                                             "agents_per_table=1",
                                             "batch_transactions=1",
                                             "dependency_keys=1",
                                             "commit_order=source",
                                             "commit_order=any",
                                             "connections=demand"};
    if (sim_one_in(3)) {
        hold_at_random();
    } else if (sim_one_in(3)) {
        command_modify(GROUP, for_group[sim_random(COUNT_OF(for_group))]);
    } else {
        const char *queue = stored.queues[sim_random((int64_t)stored.group.queue_count)].name;
        const char *name = sim_one_in(3) ? GROUP : queue;
        command_modify(name, for_either[sim_random(COUNT_OF(for_either))]);
    }
}

void command_snapshot(void)
{
    struct error err = {0};
    struct consistent_snapshot *consistent =
        consistent_snapshot_freeze(NULL, GROUP, "snapshot", TIMEOUT_MS, &err);
    if (consistent != NULL &&
        consistent_snapshot_settle(consistent, consistent_snapshot_floor(consistent), &err)) {
        promises_check_snapshot(target_rows_in_view(consistent_snapshot_target(consistent)),
                                consistent_snapshot_floor(consistent));
    } else {
        sim_trace("no snapshot: %s", err.message);
    }
    consistent_snapshot_free(consistent);
}

void command_failover(void)
{
    struct failover_options options = {
        .group = GROUP, .force = sim_one_in(4), .timeout_ms = TIMEOUT_MS};
    struct failover_report report;
    struct error err = {0};
    if (failover_run(NULL, &options, &report, &err) && !kernel_process()->dead) {
        sim_trace("failover to LSN %" PRI_LSN ": %s", report.lsn,
                  report.consistent ? "consistent" : report.reason);
        promises_check_failover(&report);
        kernel_process()->restarts = false;
    } else {
        sim_trace("failover fails: %s", err.message);
    }
    failover_report_free(&report);
}
