#include "base/fd.h"
#include "base/file_wakeup.h"
#include "base/stop.h"
#include "tests/support/scene.h"

#include <signal.h>

TestSuite(wake, .init = scene_enter, .fini = scene_leave);

Test(wake, a_ring_reaches_each_listener_until_it_clears)
{
    struct file_wakeup *first = file_wakeup_open("bell");
    struct file_wakeup *second = file_wakeup_open("bell");
    cr_assert(!fd_is_readable(file_wakeup_fd(first)) && !fd_is_readable(file_wakeup_fd(second)));
    file_wakeup_ring(first);
    file_wakeup_ring(first);
    cr_assert(fd_is_readable(file_wakeup_fd(first)));
    file_wakeup_clear(first);
    cr_assert(!fd_is_readable(file_wakeup_fd(first)) && fd_is_readable(file_wakeup_fd(second)));
    file_wakeup_close(first);
    file_wakeup_close(second);
}

Test(wake, a_bell_without_a_file_has_no_descriptor)
{
    struct file_wakeup *wakeup = file_wakeup_open("absent/bell");
    file_wakeup_ring(wakeup);
    cr_assert(file_wakeup_fd(wakeup) == -1);
    file_wakeup_close(wakeup);
}

Test(wake, a_signal_becomes_a_request_to_stop)
{
    stop_listen();
    cr_assert(stop_wait(-1, 1));
    raise(SIGTERM);
    cr_assert(stop_requested() && fd_is_readable(stop_fd()) && !stop_wait(-1, -1));
}
