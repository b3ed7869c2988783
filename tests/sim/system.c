/* Stands in for the clock, the log, and waiting on descriptors. */
#include "tests/sim/kernel.h"

#include "base/log.h"
#include "base/stop.h"

#include <poll.h>
#include <sys/eventfd.h>

STAND_IN(clock_monotonic_us);
int64_t sim_clock_monotonic_us(void)
{
    return kernel_now_us();
}

/* Each process has its own idea of the time of day, since no decision may rest on that. */
STAND_IN(clock_wall_us);
int64_t sim_clock_wall_us(void)
{
    return WALL_CLOCK_START_US + kernel_now_us() +
           kernel_process()->number % 5 * 60 * US_PER_SECOND;
}

STAND_IN(clock_ms_until);
int sim_clock_ms_until(int64_t deadline_us)
{
    int64_t left_us = deadline_us - kernel_now_us();
    return left_us > 0 ? (int)((left_us - 1) / US_PER_MS + 1) : 0;
}

/* Declared by hand: some versions of glibc say that poll does not read its array. */
int sim_poll(struct pollfd *fds, nfds_t count, int timeout_ms) __asm__("__wrap_poll");
int sim_poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    int wakes = 0;
    for (nfds_t i = 0; i < count; i++) {
        wakes |= fds[i].fd >= 0 ? fds[i].fd : 0;
    }
    kernel_wait(wakes, timeout_ms * US_PER_MS);
    for (nfds_t i = 0; i < count; i++) {
        fds[i].revents = fds[i].fd >= 0 && (kernel_process()->wakes & fds[i].fd) != 0 ? POLLIN : 0;
    }
    return (kernel_process()->wakes & wakes) != 0;
}

STAND_IN(eventfd);
int sim_eventfd(unsigned count, int flags)
{
    (void)count, (void)flags;
    return WAKE_POOL;
}

STAND_IN(eventfd_read);
int sim_eventfd_read(int fd, eventfd_t *value)
{
    *value = (kernel_process()->wakes & fd) != 0;
    kernel_process()->wakes &= ~fd;
    return 0;
}

STAND_IN(stop_requested);
bool sim_stop_requested(void)
{
    return kernel_process()->dead;
}

STAND_IN(stop_fd);
int sim_stop_fd(void)
{
    return WAKE_STOP;
}

STAND_IN(stop_wait);
bool sim_stop_wait(int fd, int timeout_ms)
{
    kernel_wait(WAKE_STOP | (fd >= 0 ? fd : 0), timeout_ms * US_PER_MS);
    return !kernel_process()->dead;
}

STAND_IN(log_info);
void sim_log_info(const char *format, ...)
{
    sim_trace("info: %s", format);
}

STAND_IN(log_warning);
void sim_log_warning(const char *format, ...)
{
    sim_trace("warning: %s", format);
}

STAND_IN(log_error);
void sim_log_error(const struct error *err)
{
    sim_trace("error: %s", err->message);
}
