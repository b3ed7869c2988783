#include "tests/sim/mend.h"

#include "coordinator/store/generation.h"
#include "tests/sim/control.h"
#include "tests/sim/promises.h"
#include "tests/sim/queues.h"
#include "tests/sim/source.h"

static void await_end(void (*main)(void))
{
    while (kernel_is_running(main)) {
        kernel_wait(0, US_PER_MS);
    }
}

static bool store_positions(bool mending, lsn_t lsn, struct error *err)
{
    if (!control_write_begin(SQL_WRITE, err)) {
        return false;
    }
    stored.group.mending = mending;
    stored.group.generation++;
    stored.group.cleared_lsn = stored.group.step_lsn = LSN_NONE;
    for (size_t i = 0; i < stored.group.queue_count; i++) {
        struct queue_state *row = &stored.queues[i];
        row->epoch++;
        row->max_cmt_lsn = row->applied_lsn = row->dispatched_lsn = lsn;
        row->max_cmt_time_us = 0;
        row->barrier_lsn = LSN_NONE;
    }
    return control_write_end(true, true, err);
}

static void halt_group(void)
{
    struct error err;
    kernel_kill_all(source_produce, true);
    await_end(source_produce);
    while (!store_positions(true, LSN_NONE, &err) ||
           !generation_await(NULL, GROUP, ROLE_APPLIER, stored.group.generation, 300, &err)) {
    }
    target_claim_all();
}

static int64_t time_at(lsn_t lsn)
{
    int64_t time_us = 0;
    for (int i = 0; source_lsn(i) <= lsn; i++) {
        time_us = history.time_us[i] > time_us ? history.time_us[i] : time_us;
    }
    return time_us;
}

static bool goes_on(void)
{
    kernel_wait(0, sim_random(20 * US_PER_MS));
    if (sim_one_in(12)) {
        sim_count(EVENT_mend_abandoned);
        return false;
    }
    return true;
}

bool mend_play(void)
{
    lsn_t lsn = source_lsn((int)sim_random(history.transaction_count));
    halt_group();
    promises_note_mend();
    sim_count((target_rows() & ~promises_rows_at(lsn)) != 0 ? EVENT_mend_back : EVENT_mend_ahead);
    if (!goes_on()) {
        return false;
    }
    for (int i = 0; i < (int)stored.group.queue_count; i++) {
        queues_purge(i, lsn, time_at(lsn));
    }
    target_rewrite(promises_rows_at(lsn), lsn);
    if (!goes_on()) {
        return false;
    }
    struct error err;
    while (stored.group.mending) {
        (void)store_positions(false, lsn, &err);
    }
    return true;
}
