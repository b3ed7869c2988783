/* Spares a group whose source has no rows yet the need for a load. */
#ifndef CAPTURE_EMPTY_H
#define CAPTURE_EMPTY_H

#include "capture/source_setup.h"

/* If the group is set up but has never been loaded, no load is under way, and every claimed table
 * is empty at both ends, does what a load would do. Otherwise it changes nothing, which is no
 * failure. */
bool empty_load(struct control *control, struct source *source, const char *group,
                struct error *err);

#endif
