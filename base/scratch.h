/* A private temporary folder that does not outlive this process, however that ends. One at a time,
 * in a process that has one thread. */
#ifndef BASE_SCRATCH_H
#define BASE_SCRATCH_H

#include "base/error.h"

/* Makes PREFIX-XXXXXX in $TMPDIR, or else /tmp. Returns its absolute path, which the caller frees.
 * SIGHUP, SIGINT, SIGQUIT and SIGTERM, where they would end the process, now remove it first. */
char *scratch_create(const char *prefix, struct error *err);

/* Returns once it is gone, with all that is in it. Does nothing if there is none. */
void scratch_remove(void);

#endif
