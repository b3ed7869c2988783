#include "base/stop.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

static atomic_bool requested;
static atomic_int event_fd = -1;
static atomic_int grace_seconds;

static void on_signal(int number)
{
    int saved = errno;
    if (atomic_exchange(&requested, true)) {
        signal(number, SIG_DFL);
        raise(number);
    }
    eventfd_write(event_fd, 1);
    if (grace_seconds > 0) {
        alarm((unsigned)grace_seconds);
    }
    errno = saved;
}

static void on_alarm(int number)
{
    (void)number;
    _exit(0);
}

void stop_exit_within(int seconds)
{
    struct sigaction action = {.sa_handler = on_alarm};
    sigemptyset(&action.sa_mask);
    sigaction(SIGALRM, &action, NULL);
    grace_seconds = seconds;
}

void stop_listen(void)
{
    if (event_fd < 0) {
        event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    }
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool stop_requested(void)
{
    return requested;
}

int stop_fd(void)
{
    return event_fd;
}

bool stop_wait(int fd, int timeout_ms)
{
    struct pollfd fds[] = {{.fd = event_fd, .events = POLLIN}, {.fd = fd, .events = POLLIN}};
    int64_t deadline_us = clock_monotonic_us() + timeout_ms * US_PER_MS;
    while (!requested && poll(fds, 2, timeout_ms) < 0 && errno == EINTR) {
        timeout_ms = timeout_ms < 0 ? timeout_ms : clock_ms_until(deadline_us);
    }
    return !requested;
}
