/* Prints a queue's unapplied transactions in the input format, changing nothing. */
#ifndef OPS_BROWSE_BROWSE_H
#define OPS_BROWSE_BROWSE_H

#include "base/lsn.h"
#include "coordinator/store/control.h"

#include <stdio.h>

/* Prints those above `after` that the queue held at the start, in bounded memory. An applier may be
 * running: what it drops meanwhile is left out. If that is a long transaction already begun, this
 * fails, and the output ends inside that transaction. */
bool browse_queue(struct control *control, const char *name, lsn_t after, FILE *out,
                  struct error *err);

#endif
