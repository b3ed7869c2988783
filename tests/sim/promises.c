#include "tests/sim/promises.h"

#include "tests/sim/commands.h"
#include "tests/sim/control.h"
#include "tests/sim/queues.h"
#include "tests/sim/source.h"

#include <math.h>

static struct {
    bool synchronized[MOST_QUEUES];
    bool paused[MOST_QUEUES];
    bool atomic;
    bool has_switched; /* A queue has joined the rounds since the start. */
    int leader;        /* The queue whose applier made the last round; -1 if none has. */
    lsn_t upto_lsn;
    lsn_t last_upto_lsn;
    lsn_t lowest_upto_lsn; /* Of all that were ever stored. */
    bool excused;
    bool has_lost_data;
    bool was_mended;
    bool failed_over;
    lsn_t failover_lsn;
} binding;

void promises_reset(void)
{
    binding.upto_lsn = binding.last_upto_lsn = binding.lowest_upto_lsn = LSN_MAX;
    binding.excused = binding.failed_over = binding.has_switched = binding.has_lost_data = false;
    binding.atomic = stored.group.settings.mode == MODE_ATOMIC;
    binding.leader = -1;
    binding.was_mended = false;
    for (size_t i = 0; i < MOST_QUEUES; i++) {
        binding.synchronized[i] = i < stored.group.queue_count;
        binding.paused[i] = false;
    }
}

static changes_t bit(int change)
{
    return (changes_t)1 << change;
}

static lsn_t lsn_of(int change)
{
    return source_lsn(history.changes[change].transaction);
}

changes_t promises_rows_at(lsn_t lsn)
{
    changes_t rows = 0;
    for (int i = 0; i < history.change_count && lsn_of(i) <= lsn; i++) {
        rows |= bit(i);
    }
    return rows;
}

/* A time means the point before the first transaction that is later. That one may already have
 * been applied and dropped, with only an earlier time to show for it. So the group must reach
 * `least`, and must not pass `most`, which follows the last transaction that is not later. */
struct upto {
    lsn_t least;
    lsn_t most;
};

static struct upto stored_upto(void)
{
    int64_t time_us = stored.group.applyupto_time_us;
    if (time_us == 0) {
        return (struct upto){stored.group.applyupto_lsn, stored.group.applyupto_lsn};
    }
    struct upto upto = {LSN_MAX, LSN_NONE};
    for (int i = 0; i < history.transaction_count; i++) {
        if (history.time_us[i] > time_us) {
            upto.least = lsn_min(upto.least, source_lsn(i) - 1);
        } else {
            upto.most = source_lsn(i);
        }
    }
    return upto;
}

void promises_note_change(void)
{
    struct upto upto = stored_upto();
    /* A failover that has read the old one may find the group past it, and refuse. */
    binding.excused |= upto.least != binding.last_upto_lsn && kernel_is_running(command_failover);
    binding.last_upto_lsn = upto.least;
    binding.atomic &= stored.group.settings.mode == MODE_ATOMIC;
    binding.upto_lsn = lsn_max(binding.upto_lsn, upto.most);
    binding.lowest_upto_lsn = lsn_min(binding.lowest_upto_lsn, upto.least);
    for (size_t i = 0; i < stored.group.queue_count; i++) {
        binding.synchronized[i] &= stored.queues[i].settings.sync;
        binding.paused[i] &= stored.queues[i].paused;
        binding.excused |= !stored.queues[i].settings.sync;
    }
}

/* A stored point replaces the gate, any pause and applyupto. */
static bool is_gated(void)
{
    return stored.group.phase != GROUP_FAILED_OVER;
}

static void check_upto(changes_t rows)
{
    if (is_gated() && (rows & ~promises_rows_at(binding.upto_lsn)) != 0) {
        sim_fail("rule 6: the target is past applyupto, at LSN %" PRI_LSN, binding.upto_lsn);
    }
}

void promises_note_modified(void)
{
    binding.upto_lsn = stored_upto().most;
    binding.has_switched |= !binding.atomic;
    binding.atomic = stored.group.settings.mode == MODE_ATOMIC;
    for (size_t i = 0; i < stored.group.queue_count; i++) {
        binding.has_switched |= !binding.synchronized[i];
        binding.synchronized[i] = stored.queues[i].settings.sync;
        binding.paused[i] = stored.queues[i].paused;
    }
    check_upto(target_rows());
}

void promises_excuse_failover(void)
{
    binding.excused = binding.has_lost_data = true;
}

void promises_note_mend(void)
{
    binding.was_mended = true;
}

void promises_note_stop(lsn_t lsn)
{
    for (int i = 0; i < history.transaction_count; i++) {
        binding.excused |= source_lsn(i) == lsn && source_is_barrier(i);
    }
}

void promises_check_publish(int queue, lsn_t lsn)
{
    if (lsn > queues_received_lsn(queue)) {
        sim_fail("rule 1: LSN %" PRI_LSN " is published before the queue holds it", lsn);
    }
}

void promises_check_dispatch(int queue, lsn_t lsn)
{
    sim_trace("dispatches LSN %" PRI_LSN, lsn);
    if (binding.was_mended && kernel_process()->lapsed) {
        return;
    }
    /* A process that has lost its lease is not waited for. Its successor fences it. */
    if (is_gated() && binding.paused[queue] && !kernel_process()->lapsed) {
        sim_fail("rule 6: a paused queue dispatches LSN %" PRI_LSN, lsn);
    }
    for (int other = 0; binding.synchronized[queue] && !stored.forced && other < MOST_QUEUES;
         other++) {
        if (binding.synchronized[other] && queues_received_lsn(other) < lsn) {
            sim_fail("promise 1: LSN %" PRI_LSN " is dispatched before queue %d holds it", lsn,
                     other);
        }
    }
}

static void check_change(changes_t rows, int change)
{
    const struct planned_change *planned = &history.changes[change];
    if ((rows & bit(change)) != 0) {
        sim_fail("promise 3: LSN %" PRI_LSN " is applied twice", lsn_of(change));
    }
    for (int i = 0; i < change; i++) {
        const struct planned_change *earlier = &history.changes[i];
        if (earlier->home != planned->home || earlier->row != planned->row) {
            continue;
        }
        /* A failover that is forced past a lost queue goes on without its changes. */
        bool has_moved = earlier->queue != planned->queue;
        if ((rows & bit(i)) == 0 && !(has_moved && binding.has_lost_data && !is_gated())) {
            sim_fail("%s: LSN %" PRI_LSN " changes a row before LSN %" PRI_LSN " has",
                     has_moved ? "rule 10" : "promise 3", lsn_of(change), lsn_of(i));
        }
        if (has_moved && stored.group.settings.mode != MODE_ATOMIC) {
            sim_count(is_gated() ? EVENT_move_between_sessions : EVENT_move_drained);
        }
    }
}

/* The queue whose rounds apply the change. */
static int queue_of(int change)
{
    return source_is_barrier(history.changes[change].transaction) ? 0
                                                                  : history.changes[change].queue;
}

/* `rows` are those before the change, which is about to be committed. A target that has lost
 * commits, or a failover that has been forced past a lost queue, cannot keep the order. */
static void check_barriers(changes_t rows, int change)
{
    bool is_in_barrier = source_is_barrier(history.changes[change].transaction);
    for (int i = 0; !binding.has_lost_data && i < change; i++) {
        bool is_bound = is_in_barrier || source_is_barrier(history.changes[i].transaction);
        bool may_pass = history.changes[i].transaction == history.changes[change].transaction &&
                        !history.changes[i].is_ddl && !history.changes[change].is_ddl;
        if (is_bound && !may_pass && (rows & bit(i)) == 0) {
            sim_fail("rule 13: a change at LSN %" PRI_LSN " passes one at LSN %" PRI_LSN
                     ", across a barrier",
                     lsn_of(change), lsn_of(i));
        }
    }
}

static void check_barrier_alone(changes_t before, changes_t rows, int change)
{
    lsn_t lsn = lsn_of(change);
    if (binding.has_lost_data || !history.changes[change].is_ddl) {
        return;
    }
    if (before != promises_rows_at(lsn - 1) || rows != promises_rows_at(lsn)) {
        sim_fail("rule 13: the barrier at LSN %" PRI_LSN " is not committed whole and alone", lsn);
    }
    sim_count(EVENT_barrier_applied);
    if (!is_gated()) {
        sim_count(EVENT_barrier_drained);
    } else if (stored.group.settings.mode != MODE_ATOMIC) {
        sim_count(EVENT_barrier_between_sessions);
    }
}

/* A successor may have committed the same changes meanwhile, and the round is then fenced. */
void promises_check_head(changes_t rows, const int *changes, size_t count)
{
    sim_count(EVENT_head_written);
    for (size_t i = 0; i < count; i++) {
        check_change(rows & ~bit(changes[i]), changes[i]);
        rows |= bit(changes[i]);
    }
}

static void check_whole(changes_t rows, int change)
{
    const struct planned_change *planned = &history.changes[change];
    for (int i = 0; i < history.change_count; i++) {
        if (history.changes[i].transaction == planned->transaction &&
            history.changes[i].queue == planned->queue && (rows & bit(i)) == 0) {
            sim_fail("promise 4: only some of the queue's part of LSN %" PRI_LSN " is committed",
                     lsn_of(i));
        }
    }
}

/* A switch waits neither for a process that has died or lost its lease, nor for a drain. And a
 * drain goes on without a queue that it cannot read. */
static bool must_be_round(void)
{
    const struct process *process = kernel_process();
    if (!is_gated()) {
        return binding.atomic && !binding.has_switched && !binding.excused && !stored.forced;
    }
    return binding.atomic && !(binding.has_switched && (process->dead || process->lapsed));
}

/* A commit that changes a synchronized queue leaves none of them without anything up to its highest
 * LSN. So it takes one state of the source to another, and closes the gaps of any other state. */
static void check_round(changes_t before, changes_t rows)
{
    changes_t synchronized = 0;
    lsn_t highest = LSN_NONE;
    for (int i = 0; i < history.change_count; i++) {
        synchronized |= binding.synchronized[queue_of(i)] ? bit(i) : 0;
        highest = (rows & ~before & synchronized & bit(i)) != 0 ? lsn_of(i) : highest;
    }
    changes_t expected = promises_rows_at(highest) & synchronized;
    if (highest == LSN_NONE) {
        return;
    }
    if ((rows & (binding.has_switched ? expected : synchronized)) != expected) {
        sim_fail("promise 4: a commit leaves the target unlike the source at LSN %" PRI_LSN,
                 highest);
    }
    sim_count(binding.has_switched ? EVENT_round_after_switch : EVENT_round_checked);
    int leader = kernel_process()->queue;
    if (leader >= 0 && binding.leader >= 0 && leader != binding.leader) {
        sim_count(EVENT_leader_changed);
    }
    binding.leader = leader;
}

changes_t promises_check_commit(changes_t rows, const int *changes, size_t count)
{
    changes_t before = rows;
    for (size_t i = 0; i < count; i++) {
        check_change(rows, changes[i]);
        check_barriers(rows, changes[i]);
        rows |= bit(changes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        check_whole(rows, changes[i]);
        check_barrier_alone(before, rows, changes[i]);
    }
    if (must_be_round()) {
        check_round(before, rows);
    }
    if (count > 0 && binding.failed_over) {
        sim_fail("promise 2: the target changes after a consistent failover");
    }
    check_upto(rows);
    return rows;
}

void promises_check_snapshot(changes_t rows, lsn_t lsn)
{
    sim_count(EVENT_snapshot_taken);
    if (rows != promises_rows_at(lsn)) {
        sim_fail("promise 4: a snapshot is not the source at its LSN, %" PRI_LSN, lsn);
    }
}

static void check_nothing_given_up(const struct failover_report *report)
{
    lsn_t reachable = binding.lowest_upto_lsn;
    for (int i = 0; i < (int)stored.group.queue_count; i++) {
        reachable = lsn_min(reachable, queues_received_lsn(i));
    }
    if (!report->consistent) {
        sim_fail("promise 2: failover finds no point, with no cause to: %s", report->reason);
    }
    if ((promises_rows_at(reachable) & ~target_rows()) != 0) {
        sim_fail("promise 2: failover stops at LSN %" PRI_LSN ", but could reach %" PRI_LSN,
                 report->lsn, reachable);
    }
}

void promises_check_failover(const struct failover_report *report)
{
    /* One that has lost its lease may refuse on facts that its successor has since changed. */
    if (kernel_process()->lapsed && report->outcome == FAILOVER_REFUSED) {
        return;
    }
    sim_count(report->consistent ? EVENT_failover_consistent : EVENT_failover_inconsistent);
    if (report->consistent && stored.group.mending) {
        sim_fail("promise 2: a failover is consistent in the middle of a mend");
    }
    if (!binding.excused) {
        check_nothing_given_up(report);
    }
    if (report->consistent && target_rows() != promises_rows_at(report->lsn)) {
        sim_fail("promise 2: the target is not the source at LSN %" PRI_LSN, report->lsn);
    }
    if (binding.failed_over && (!report->consistent || report->lsn != binding.failover_lsn)) {
        sim_fail("promise 2: a repeated failover takes back LSN %" PRI_LSN, binding.failover_lsn);
    }
    binding.failed_over = report->consistent;
    binding.failover_lsn = report->lsn;
}

void promises_check_latency(const struct monitor_sample *sample)
{
    const struct monitor_latency *ms = &sample->latency;
    const double parts[] = {ms->mcgsync_delay, ms->dependency_delay, ms->workq_wait, ms->retry,
                            ms->dbms};
    double sum = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (parts[i] < 0) {
            sim_fail("promise 5: part %zu of apply_latency is %g ms", i + 1, parts[i]);
        }
        sum += parts[i];
    }
    if (fabs(sum - ms->apply) > 1e-6) {
        sim_fail("promise 5: apply_latency is %g ms, but its parts make %g", ms->apply, sum);
    }
    if (sample->trans_applied > 0) {
        sim_count(EVENT_latency_checked);
    }
}
