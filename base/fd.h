#ifndef BASE_FD_H
#define BASE_FD_H

#include <poll.h>
#include <stdbool.h>

/* Whether a read would return at once. Never for -1. */
static inline bool fd_is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

#endif
