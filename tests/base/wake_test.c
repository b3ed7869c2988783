#include "base/bell.h"
#include "base/stop.h"
#include "tests/support/scene.h"

#include <poll.h>
#include <signal.h>

TestSuite(wake, .init = scene_enter, .fini = scene_leave);

static bool readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

Test(wake, a_ring_reaches_each_listener_until_it_clears)
{
    struct bell *first = bell_open("bell");
    struct bell *second = bell_open("bell");
    cr_assert(!readable(bell_fd(first)) && !readable(bell_fd(second)));
    bell_ring(first);
    bell_ring(first);
    cr_assert(readable(bell_fd(first)));
    bell_clear(first);
    cr_assert(!readable(bell_fd(first)) && readable(bell_fd(second)));
    bell_close(first);
    bell_close(second);
}

Test(wake, a_bell_without_a_file_has_no_descriptor)
{
    struct bell *bell = bell_open("absent/bell");
    bell_ring(bell);
    cr_assert(bell_fd(bell) == -1);
    bell_close(bell);
}

Test(wake, a_signal_becomes_a_request_to_stop)
{
    stop_listen();
    cr_assert(stop_wait(-1, 1));
    raise(SIGTERM);
    cr_assert(stop_requested() && readable(stop_fd()) && !stop_wait(-1, -1));
}
