/* Processes and threads as coroutines on a simulated clock.
 *
 * A killed process is not torn down. It runs on to its end, while everything that it asks of the
 * world fails and has no effect. Only a commit that it had already sent can still land. */
#ifndef TESTS_SIM_KERNEL_H
#define TESTS_SIM_KERNEL_H

#include "base/clock.h"
#include "tests/sim/sim.h"

#define WALL_CLOCK_START_US (INT64_C(1800000000) * US_PER_SECOND)

/* What a thread can wait for. Each also serves as a descriptor, far above any real one. */
enum wake {
    WAKE_CONTROL = 1 << 20,
    WAKE_QUEUE = 1 << 21,
    WAKE_POOL = 1 << 22,
    WAKE_STOP = 1 << 23,
    WAKE_CHANGE = 1 << 24, /* Comes with WAKE_CONTROL, unless only a published LSN has moved. */
};

struct process {
    const char *role;
    int queue; /* -1 if it concerns the whole group. */
    int number;
    void (*main)(void);
    bool restarts; /* Whenever it ends or is killed, until the schedule does. */
    bool immortal;

    bool dead;
    bool lapsed; /* It has lost its locks, and lives. */
    int threads;
    int wakes;
    int64_t frozen_until_us;
};

/* How many calls of the world there are for each of these, on average; 0 for none. */
struct weather {
    int slow;
    int freeze;
    int error;
    int kill;
    bool lapses; /* A long freeze costs a process its locks, and its spare takes over. */
};

struct thread;

/* Runs `director` as an immortal process. When it returns, all the others are killed. */
void kernel_run(void (*director)(void));

void kernel_set_weather(struct weather weather);
struct process *kernel_process(void);
int64_t kernel_now_us(void);

void kernel_spawn(struct process process, int64_t delay_us);
bool kernel_is_running(void (*main)(void));

/* Kills every mortal process with this `main`, or with NULL every one. */
void kernel_kill_all(void (*main)(void), bool for_good);

/* A thread of the current process. */
struct thread *kernel_thread(void (*main)(void *), void *argument);
void kernel_resume(struct thread *thread);

/* Until the time is up, one of `wakes` is raised, or kernel_resume. */
void kernel_wait(int wakes, int64_t us);

/* In the processes of one queue, or with -1 in all. It stays raised until its owner clears it. */
void kernel_raise(enum wake wake, int queue);

/* The time that a call of the world takes, in which others run. Anything may befall the caller. */
void kernel_delay(void);

/* The same, and false if the call does not get through. */
bool kernel_call(struct error *err);

#endif
