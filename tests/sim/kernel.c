#include "tests/sim/kernel.h"

#include "base/mem.h"
#include "tests/sim/control.h"

#include <ucontext.h>

#define MOST_THREADS 96
#define MOST_THREADS_FOR_A_KILL 40
#define STACK_BYTES ((size_t)128 * 1024)
#define TIMEOUT_US (120 * US_PER_SECOND)

struct thread {
    ucontext_t context;
    void *stack;
    void (*main)(void *);
    void *argument;
    struct process *process; /* NULL if the slot is free. */
    int64_t due_us;
    int awaited;
};

static struct thread threads[MOST_THREADS];
static size_t thread_end; /* No slot from here on is in use. */
static struct process processes[MOST_THREADS];
static struct thread *current;
static ucontext_t outside;
static struct weather weather;
static int64_t now_us;
static int spawned;

struct process *kernel_process(void)
{
    return current->process;
}

int64_t kernel_now_us(void)
{
    return now_us;
}

void kernel_set_weather(struct weather new_weather)
{
    weather = new_weather;
}

static int64_t runs_at_us(const struct thread *thread)
{
    int64_t thaw_us = thread->process->frozen_until_us;
    return thread->due_us > thaw_us ? thread->due_us : thaw_us;
}

/* Makes the thread that is due first the current one; NULL if none is left. */
static struct thread *choose(void)
{
    struct thread *next = NULL;
    for (size_t i = 0; i < thread_end; i++) {
        if (threads[i].process != NULL &&
            (next == NULL || runs_at_us(&threads[i]) < runs_at_us(next))) {
            next = &threads[i];
        }
    }
    if (next != NULL) {
        current = next;
        now_us = runs_at_us(next) > now_us ? runs_at_us(next) : now_us;
        if (now_us > TIMEOUT_US) {
            sim_fail("the schedule is stuck");
        }
    }
    return next;
}

static void enter(void)
{
    current->main(current->argument);
    current->process->threads--;
    current->process = NULL;
    setcontext(choose() != NULL ? &current->context : &outside);
}

static void prepare(struct thread *thread)
{
    getcontext(&thread->context);
    thread->context.uc_stack = (stack_t){.ss_sp = thread->stack, .ss_size = STACK_BYTES};
    makecontext(&thread->context, enter, 0);
}

static struct thread *start(struct process *process, void (*main)(void *), void *argument)
{
    size_t slot = 0;
    while (threads[slot].process != NULL) {
        if (++slot == MOST_THREADS) {
            sim_fail("too many threads");
        }
    }
    thread_end = slot < thread_end ? thread_end : slot + 1;
    struct thread *thread = &threads[slot];
    thread->stack = thread->stack != NULL ? thread->stack : mem_alloc(STACK_BYTES);
    thread->main = main;
    thread->argument = argument;
    thread->process = process;
    thread->due_us = now_us;
    thread->awaited = 0;
    process->threads++;
    prepare(thread);
    return thread;
}

struct thread *kernel_thread(void (*main)(void *), void *argument)
{
    return start(current->process, main, argument);
}

void kernel_resume(struct thread *thread)
{
    thread->due_us = now_us;
}

static void raise_in(struct process *process, enum wake wake)
{
    process->wakes |= (int)wake;
    for (size_t i = 0; i < thread_end; i++) {
        if (threads[i].process == process && (threads[i].awaited & (int)wake) != 0) {
            kernel_resume(&threads[i]);
        }
    }
}

void kernel_raise(enum wake wake, int queue)
{
    for (size_t i = 0; i < thread_end; i++) {
        if (processes[i].threads > 0 && (queue < 0 || processes[i].queue == queue)) {
            raise_in(&processes[i], wake);
        }
    }
}

static void end(struct process *process, int64_t restart_us)
{
    if (!process->dead) {
        process->dead = true;
        process->frozen_until_us = 0;
        raise_in(process, WAKE_STOP);
        control_release_locks(process);
        if (process->restarts) {
            kernel_spawn(*process, restart_us);
        }
    }
}

static void run_process(void *argument)
{
    struct process *process = argument;
    if (!process->dead) {
        process->main();
    }
    end(process, US_PER_SECOND / 2);
}

void kernel_spawn(struct process process, int64_t delay_us)
{
    struct process *slot = processes;
    while (slot->threads > 0) {
        slot++;
    }
    *slot = (struct process){.role = process.role,
                             .queue = process.queue,
                             .number = spawned++,
                             .main = process.main,
                             .restarts = process.restarts,
                             .immortal = process.immortal};
    start(slot, run_process, slot)->due_us += delay_us;
}

static bool is_alive(const struct process *process)
{
    return process->threads > 0 && !process->dead;
}

bool kernel_is_running(void (*main)(void))
{
    for (size_t i = 0; i < thread_end; i++) {
        if (is_alive(&processes[i]) && processes[i].main == main) {
            return true;
        }
    }
    return false;
}

static void kill_process(struct process *process)
{
    end(process, sim_random(sim_one_in(4) ? 100 * US_PER_MS : 2 * US_PER_MS));
}

void kernel_kill_all(void (*main)(void), bool for_good)
{
    int first_restarted = spawned;
    for (size_t i = 0; i < thread_end; i++) {
        struct process *process = &processes[i];
        if (is_alive(process) && !process->immortal && process->number < first_restarted &&
            (main == NULL || process->main == main)) {
            process->restarts &= !for_good;
            kill_process(process);
        }
    }
}

void kernel_wait(int wakes, int64_t us)
{
    struct thread *self = current;
    if ((self->process->wakes & wakes) == 0) {
        self->due_us = now_us + us;
        self->awaited = wakes;
        if (choose() != self) {
            swapcontext(&self->context, &current->context);
        }
        self->awaited = 0;
    }
}

static bool strikes(int chances)
{
    return chances > 0 && !current->process->immortal && sim_one_in(chances);
}

static void freeze(struct process *process)
{
    sim_count(EVENT_freeze);
    process->frozen_until_us = now_us + sim_random(600 * US_PER_MS);
    if (weather.lapses && sim_one_in(2) && control_release_locks(process)) {
        sim_count(EVENT_lease_lapsed);
        process->lapsed = true;
        if (process->restarts) {
            kernel_spawn(*process, 0);
        }
        process->restarts = false;
    }
}

void kernel_delay(void)
{
    struct process *process = current->process;
    if (!process->dead && strikes(weather.freeze)) {
        freeze(process);
    }
    kernel_wait(0, 1 + sim_random(strikes(weather.slow) ? 30 * US_PER_MS : 200));
    if (!process->dead && strikes(weather.kill) && thread_end < MOST_THREADS_FOR_A_KILL) {
        sim_count(EVENT_kill);
        kill_process(process);
    }
}

bool kernel_call(struct error *err)
{
    kernel_delay();
    bool dead = current->process->dead;
    if (!dead && !strikes(weather.error)) {
        return true;
    }
    if (!dead) {
        sim_count(EVENT_io_error);
    }
    return error_set(err, ERROR_UNAVAILABLE, "the call did not get through");
}

static void (*direct)(void);

static void direct_and_end(void)
{
    direct();
    kernel_kill_all(NULL, true);
}

void kernel_run(void (*director)(void))
{
    direct = director;
    now_us = 1;
    spawned = 0;
    thread_end = 0;
    weather = (struct weather){0};
    struct process first = {"director", -1, .main = direct_and_end, .immortal = true};
    kernel_spawn(first, 0);
    choose();
    swapcontext(&outside, &current->context);
}
