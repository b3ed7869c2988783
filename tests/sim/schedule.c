/* One schedule: a storm of faults and commands, then either a calm in which the target must catch
 * up, or a failover that must reach a verdict. */
#include "tests/sim/commands.h"
#include "tests/sim/control.h"
#include "tests/sim/forwarding.h"
#include "tests/sim/mend.h"
#include "tests/sim/promises.h"
#include "tests/sim/promotion.h"
#include "tests/sim/queues.h"
#include "tests/sim/source.h"

static bool is_beyond_repair;

/* Each schedule has only some kinds of fault, since one kind can hide another. */
static int rate(int rarest)
{
    return sim_one_in(3) ? 0 : rarest / (1 + (int)sim_random(4));
}

static void start_once(const char *role, void (*main)(void), bool restarts)
{
    if (!kernel_is_running(main)) {
        kernel_spawn((struct process){role, -1, .main = main, .restarts = restarts}, 0);
    }
}

static void await_end(void (*main)(void))
{
    while (kernel_is_running(main)) {
        kernel_wait(0, 20 * US_PER_MS);
    }
}

static void destroy_something(void)
{
    int queue = (int)sim_random((int64_t)stored.group.queue_count);
    is_beyond_repair = true;
    promises_excuse_failover();
    if (sim_one_in(3)) {
        target_restore();
    } else if (sim_one_in(2)) {
        queues_damage(queue);
    } else {
        queues_lose(queue);
    }
}

static void lose_power(void)
{
    sim_count(EVENT_power_loss);
    kernel_kill_all(NULL, false);
    control_lose_power();
    queues_lose_power();
}

static void start_producers(void)
{
    for (int i = 0; i < (int)stored.group.queue_count; i++) {
        kernel_spawn((struct process){"put", i, .main = source_produce, .restarts = true}, 0);
    }
}

static void storm(int64_t gusts, bool destroys)
{
    while (gusts-- > 0) {
        kernel_wait(0, sim_random(sim_one_in(6) ? 150 * US_PER_MS : 8 * US_PER_MS));
        int64_t choice = sim_random(20);
        if (choice < 9) {
            start_once("modify", command_modify_at_random, false);
        } else if (choice < 13) {
            start_once("snapshot", command_snapshot, false);
        } else if (choice < 14) {
            lose_power();
        } else if (choice < 15) {
            target_refuse(sim_one_in(3) ? -1 : (int)sim_random(history.change_count));
        } else if (choice < 17) {
            target_back_up();
        } else if (destroys) {
            destroy_something();
        }
    }
}

static void calm_down(void)
{
    kernel_set_weather((struct weather){0});
    target_refuse(-1);
}

static void catch_up(void)
{
    calm_down();
    await_end(command_modify_at_random);
    while (!command_modify(GROUP, "applyupto=none")) {
    }
    /* A refusal that was on its way can stop a queue again. */
    while (target_rows() != promises_rows_at(LSN_MAX)) {
        command_modify(GROUP, "resume");
        kernel_wait(0, 200 * US_PER_MS);
    }
    sim_count(EVENT_caught_up);
}

static void fail_over(void)
{
    start_once("failover", command_failover, true);
    storm(sim_random(4), false);
    kernel_wait(0, sim_random(50 * US_PER_MS));
    calm_down();
    /* While its applier runs, a store that cannot be opened may only be on another host. */
    if (is_beyond_repair && stored.has_leases) {
        kernel_kill_all(command_apply, true);
    }
    await_end(command_failover);
    if (sim_one_in(3)) {
        start_once("failover", command_failover, true);
        await_end(command_failover);
    }
}

static void mend(void)
{
    kernel_wait(0, sim_random(150 * US_PER_MS));
    if (mend_play()) {
        start_producers();
    } else {
        is_beyond_repair = true;
        promises_excuse_failover();
    }
}

static void direct(void)
{
    kernel_set_weather((struct weather){.slow = rate(100),
                                        .freeze = rate(2000),
                                        .error = rate(1000),
                                        .kill = rate(600),
                                        .lapses = stored.has_leases});
    start_producers();
    for (int i = 0; i < (int)stored.group.queue_count; i++) {
        kernel_spawn((struct process){"apply", i, .main = command_apply, .restarts = true}, 0);
    }
    if (history.move_lsn == LSN_MAX && sim_one_in(4)) {
        storm(1 + sim_random(2), false);
        promotion_play();
        start_producers();
    } else if (history.move_lsn == LSN_MAX && sim_one_in(5)) {
        mend();
    }
    storm(2 + sim_random(8), sim_one_in(4));
    if (is_beyond_repair || !sim_one_in(3)) {
        fail_over();
    } else {
        catch_up();
    }
}

void schedule_run(void)
{
    control_reset(2 + (size_t)sim_random(MOST_QUEUES - 1));
    source_reset();
    queues_reset();
    forwarding_empty();
    target_reset();
    promises_reset();
    is_beyond_repair = false;
    kernel_run(direct);
}
