/* Keeps the processes of a group running. */
#ifndef OPS_RUN_RUN_H
#define OPS_RUN_RUN_H

#include "coordinator/store/control.h"

struct run_options {
    const char *group;
    bool spare; /* Wait for another supervisor to end, rather than fail with ERROR_HELD. */
    bool no_capture;
};

/* Keeps one applier process running for each queue that the group has at the time, and with a
 * source also capture, and load when it is due, until a stop is requested (base/stop.h) or the
 * group is dropped. They have all ended when it returns. */
bool run_supervise(struct control *control, const struct run_options *options, struct error *err);

#endif
