/* What the control store remembers of a group's source, for use once the source is lost. */
#ifndef COORDINATOR_STORE_SOURCE_FACTS_H
#define COORDINATOR_STORE_SOURCE_FACTS_H

#include "coordinator/store/control.h"
#include "message/facts.h"

/* Adds the stored facts of these kinds to `facts`, as of one moment, and sorts it. */
bool source_facts_read(struct control *control, const char *group, const char *const *kinds,
                       size_t kind_count, struct facts *facts, struct error *err);

/* One durable write, which touches only the rows that differ. */
bool source_facts_write(struct control *control, const char *group,
                        const struct facts_change *change, struct error *err);

#endif
