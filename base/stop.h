/* Turns SIGINT and SIGTERM into a request that long-running commands honour at a safe point. */
#ifndef BASE_STOP_H
#define BASE_STOP_H

#include <stdbool.h>

/* Installs the handlers. A second signal ends the process at once. */
void stop_listen(void);

/* From a request on, allows the process this long to end, and then ends it with code 0. For one
 * that may be blocked in a library, and is safe to kill anywhere. */
void stop_exit_within(int seconds);

bool stop_requested(void);

/* Readable from the request on; -1, which poll() ignores, before stop_listen. */
int stop_fd(void);

/* Waits until `fd` (or -1) is readable or the time is up. False if a stop was requested. */
bool stop_wait(int fd, int timeout_ms);

#endif
