/* Wakes the processes on this machine that listen on a file. A ring is only a hint: listeners
 * also poll slowly, so nothing here can fail. */
#ifndef BASE_FILE_WAKEUP_H
#define BASE_FILE_WAKEUP_H

#include <stdbool.h>

struct file_wakeup;

struct file_wakeup *file_wakeup_open(const char *path);
void file_wakeup_close(struct file_wakeup *wakeup);

void file_wakeup_ring(struct file_wakeup *wakeup);

/* Starts listening, and returns a descriptor that is readable after a ring. -1 if the system has
 * none to give; the caller then polls faster. */
int file_wakeup_fd(struct file_wakeup *wakeup);

/* Forgets the rings so far, and says whether there were any. Call it before looking at what they
 * announce. */
bool file_wakeup_clear(struct file_wakeup *wakeup);

#endif
