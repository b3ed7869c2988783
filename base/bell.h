/* Wakes the processes on this machine that listen on a file. A ring is only a hint: listeners
 * also poll slowly, so nothing here can fail. */
#ifndef BASE_BELL_H
#define BASE_BELL_H

#include <stdbool.h>

struct bell;

struct bell *bell_open(const char *path);
void bell_close(struct bell *bell);

void bell_ring(struct bell *bell);

/* Starts listening, and returns a descriptor that is readable after a ring. -1 if the system has
 * none to give; the caller then polls faster. */
int bell_fd(struct bell *bell);

/* Forgets the rings so far, and says whether there were any. Call it before looking at what they
 * announce. */
bool bell_clear(struct bell *bell);

#endif
