/* What keeps a group from being consistent besides its queues: objects that the target lacks or has
 * otherwise than the source. */
#ifndef COORDINATOR_STORE_DIFFERENCES_H
#define COORDINATOR_STORE_DIFFERENCES_H

#include "coordinator/store/group_state.h"
#include "message/facts.h"

/* The parent of a FACT_DIFFERENCE that verify has raised for the rows of the table that it names.
 */
#define MARK_ROWS "rows"

/* Inside a write on the group: deletes that mark of a table, or with NULL of every table. */
bool differences_clear_rows(struct control *control, const char *group, const char *table,
                            struct error *err);

/* Adds the stored FACT_DIFFERENCE facts that the group's settings do not ignore. */
bool differences_read_marked(struct control *control, const struct group_state *group,
                             struct facts *differences, struct error *err);

/* The first few in one sentence, for the caller to free; NULL if there are none. */
char *differences_summary(const struct facts *differences);

#endif
