/* Applies one queue: reads ahead, publishes, and applies what the gate allows. */
#ifndef APPLIER_APPLIER_H
#define APPLIER_APPLIER_H

#include "applier/options.h"

/* Once and drain fail if the queue stops or is damaged; follow records that and goes on. */
bool applier_run(struct control *control, const struct applier_options *options,
                 struct applier_report *report, struct error *err);

#endif
