#include "base/lock.h"
#include "tests/support/scene.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(lock, .init = scene_enter, .fini = scene_leave);

static struct error err;

static struct lock *open_lock(void)
{
    struct lock *lock = lock_open("lock", &err);
    ASSERT_OK(lock != NULL, err);
    return lock;
}

/* A process that waits for the lock and then keeps it. */
static pid_t start_owner(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (lock_acquire(lock_open("lock", &err), 60000, &err)) {
            pause();
        }
        _exit(1);
    }
    cr_assert(pid > 0);
    return pid;
}

static void end(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

/* A waiter holds the turnstile, which starts at the file's first byte. */
static bool somebody_waits(void)
{
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};
    int fd = open("lock", O_RDONLY | O_CLOEXEC);
    bool waits = fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
    close(fd);
    return waits;
}

Test(lock, names_its_owner_and_dies_with_it)
{
    struct lock *lock = open_lock();
    pid_t owner = start_owner();
    AWAIT(lock_holder(lock) == owner);
    for (int timeout_ms = 0; timeout_ms <= 60; timeout_ms += 60) {
        cr_assert(!lock_acquire(lock, timeout_ms, &err) && err.kind == ERROR_HELD);
        ASSERT_TEXT(err.message, scene_format("held by process %d", owner));
    }
    end(owner);
    cr_assert(lock_holder(lock) == 0);
    ASSERT_OK(lock_acquire(lock, 0, &err), err);
    lock_close(lock);
}

Test(lock, excludes_another_in_the_same_process)
{
    struct lock *first = open_lock();
    struct lock *second = open_lock();
    ASSERT_OK(lock_acquire(first, 0, &err), err);
    lock_close(open_lock());
    cr_assert_not(lock_acquire(second, 1, &err));
    lock_close(first);
    ASSERT_OK(lock_acquire(second, 0, &err), err);
    lock_close(second);
}

Test(lock, a_waiter_goes_before_an_owner_that_asks_again)
{
    struct lock *lock = open_lock();
    ASSERT_OK(lock_acquire(lock, 0, &err), err);
    pid_t waiter = start_owner();
    AWAIT(somebody_waits());
    lock_release(lock);
    cr_assert_not(lock_acquire(lock, 0, &err));
    AWAIT(lock_holder(lock) == waiter);
    end(waiter);
    lock_close(lock);
}

Test(lock, a_frozen_waiter_keeps_nobody_out)
{
    struct lock *lock = open_lock();
    ASSERT_OK(lock_acquire(lock, 0, &err), err);
    pid_t waiter = start_owner();
    AWAIT(somebody_waits());
    kill(waiter, SIGSTOP);
    waitpid(waiter, NULL, WUNTRACED);
    lock_release(lock);
    ASSERT_OK(lock_acquire(lock, 60000, &err), err);
    end(waiter);
    lock_close(lock);
}
