/* Two ranges of the file are locked, with open file description locks.
 *
 * Whoever has MAIN owns the lock. To ask for MAIN one must hold TURNSTILE, and lets that go once
 * through. A waiter therefore sleeps holding TURNSTILE, where an owner that comes straight back
 * has to queue.
 *
 * The kernel reports no process for such locks, but it does report their length, so the length is
 * the owner's pid. Any two lengths overlap in the first byte, and nothing is ever written. */
#include "base/lock.h"

#include "base/clock.h"
#include "base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define TURNSTILE ((off_t)0)
#define MAIN ((off_t)1 << 32)
#define TICK_SIGNAL SIGRTMIN

enum {
    TICK_MS = 50
};

struct lock {
    char *path;
    int fd;
    int write_errno; /* Why the file is open only for reading, which serves lock_holder; or 0. */
    pid_t owner;     /* Us while it is held, else 0. */
};

/* fcntl has no timeout, so a timer aimed at the waiting thread interrupts it. The timer repeats,
 * because a tick that lands just before the call interrupts nothing. */
struct interrupter {
    timer_t timer;
    sigset_t saved_mask;
};

static void on_tick(int number)
{
    (void)number;
}

static void install_tick_handler(void)
{
    struct sigaction action = {.sa_handler = on_tick};
    sigemptyset(&action.sa_mask);
    sigaction(TICK_SIGNAL, &action, NULL);
}

static bool interrupter_start(struct interrupter *interrupter, int timeout_ms)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_tick_handler);

    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    event._sigev_un._tid = gettid(); /* glibc has no public name for this field. */
    if (timer_create(CLOCK_MONOTONIC, &event, &interrupter->timer) != 0) {
        return false;
    }
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, TICK_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &tick, &interrupter->saved_mask);

    /* The first tick is placed so that a later one falls on the deadline. */
    const long ns_per_ms = 1000000;
    struct itimerspec times = {.it_value.tv_nsec = ((timeout_ms - 1) % TICK_MS + 1) * ns_per_ms,
                               .it_interval.tv_nsec = TICK_MS * ns_per_ms};
    timer_settime(interrupter->timer, 0, &times, NULL);
    return true;
}

static void interrupter_stop(struct interrupter *interrupter)
{
    timer_delete(interrupter->timer);
    pthread_sigmask(SIG_SETMASK, &interrupter->saved_mask, NULL);
}

static bool take_range(const struct lock *lock, off_t start, int command)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = lock->owner};
    return fcntl(lock->fd, command, &range) == 0;
}

static void drop_range(const struct lock *lock, off_t start)
{
    struct flock range = {.l_type = F_UNLCK, .l_start = start, .l_len = INT32_MAX};
    fcntl(lock->fd, F_OFD_SETLK, &range);
}

static pid_t range_holder(const struct lock *lock, off_t start)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = 1};
    bool held = fcntl(lock->fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
    return held ? (pid_t)range.l_len : 0;
}

struct lock *lock_open(const char *path, struct error *err)
{
    int write_errno = 0;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0) {
        write_errno = errno;
        fd = open(path, O_RDONLY | O_CLOEXEC);
    }
    if (fd < 0) {
        errno = write_errno;
        error_record_errno(err, "cannot open the lock file %s", path);
        return NULL;
    }
    struct lock *lock = mem_alloc(sizeof *lock);
    *lock = (struct lock){.path = mem_strdup(path), .fd = fd, .write_errno = write_errno};
    return lock;
}

void lock_close(struct lock *lock)
{
    if (lock == NULL) {
        return;
    }
    /* A child between fork and exec shares the descriptor, so closing alone might not release. */
    if (lock->owner == getpid()) {
        lock_release(lock);
    }
    close(lock->fd);
    free(lock->path);
    free(lock);
}

/* Returns 0 once MAIN is ours, EAGAIN when the time is up, or another errno. */
static int wait_for_main(struct lock *lock, bool at_turnstile, int timeout_ms)
{
    int64_t deadline_us = clock_monotonic_us() + timeout_ms * US_PER_MS;
    struct interrupter interrupter;
    if (!interrupter_start(&interrupter, timeout_ms)) {
        return errno;
    }
    int result = EINTR;
    while (result == EINTR) {
        at_turnstile = at_turnstile || take_range(lock, TURNSTILE, F_OFD_SETLKW);
        /* After a tick outside the turnstile, try MAIN anyway: if it is free, the waiter in front
         * is frozen, and must not keep everybody out. */
        if (take_range(lock, MAIN, at_turnstile ? F_OFD_SETLKW : F_OFD_SETLK)) {
            result = 0;
        } else if (errno != EINTR && errno != EAGAIN) {
            result = errno;
        } else if (clock_monotonic_us() >= deadline_us) {
            result = EAGAIN;
        }
    }
    interrupter_stop(&interrupter);
    return result;
}

static bool fail_held(const struct lock *lock, struct error *err)
{
    pid_t holder = range_holder(lock, MAIN);
    if (holder == 0) {
        holder = range_holder(lock, TURNSTILE);
    }
    if (holder == 0) {
        return error_set(err, ERROR_HELD, "held by another process");
    }
    return error_set(err, ERROR_HELD, "held by process %ld", (long)holder);
}

bool lock_acquire(struct lock *lock, int timeout_ms, struct error *err)
{
    int result = lock->write_errno;
    if (result == 0) {
        lock->owner = getpid();
        bool at_turnstile = take_range(lock, TURNSTILE, F_OFD_SETLK);
        result = at_turnstile && take_range(lock, MAIN, F_OFD_SETLK) ? 0 : errno;
        if (result == EAGAIN && timeout_ms > 0) {
            result = wait_for_main(lock, at_turnstile, timeout_ms);
        }
        drop_range(lock, TURNSTILE);
    }
    if (result == 0) {
        return true;
    }
    lock->owner = 0;
    errno = result;
    return result == EAGAIN ? fail_held(lock, err) : error_errno(err, "cannot lock %s", lock->path);
}

void lock_release(struct lock *lock)
{
    if (lock->owner != 0) {
        drop_range(lock, MAIN);
        lock->owner = 0;
    }
}

pid_t lock_holder(struct lock *lock)
{
    return range_holder(lock, MAIN);
}
