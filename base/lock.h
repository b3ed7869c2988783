/* A lock on a file of its own, which dies with its owner and can name it. It excludes other
 * processes and other `struct lock`s in this one, and is not passed on through exec. */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

#include "base/error.h"

#include <sys/types.h>

struct lock;

/* Creates the file if need be. */
struct lock *lock_open(const char *path, struct error *err);
void lock_close(struct lock *lock);

/* Waits up to `timeout_ms`, asleep in the kernel. Fair: an owner that releases and asks again goes
 * behind one that was waiting. Fails with ERROR_HELD, "held by process N". */
bool lock_acquire(struct lock *lock, int timeout_ms, struct error *err);
void lock_release(struct lock *lock);

/* The process that holds it now through another `struct lock`, which may be this one; or 0. Never
 * takes the lock, even for a moment. */
pid_t lock_holder(struct lock *lock);

#endif
