/* The text of the setting ignore_columns, and which list holds at an LSN. No I/O. */
#ifndef COORDINATOR_RULES_IGNORED_COLUMNS_H
#define COORDINATOR_RULES_IGNORED_COLUMNS_H

#include "coordinator/rules/group_state.h"

/* `text` may be NULL or "none". Leaves `fold_case` alone. */
bool ignored_columns_parse(const char *text, struct arena *arena, struct column_list *list,
                           struct error *err);

/* NULL for an empty list. */
const char *ignored_columns_text(const struct column_list *list, struct arena *arena);

/* Fills in the group's two lists from its setting and `earlier_columns_text`. */
bool ignored_columns_read(struct group_state *group, struct arena *arena, struct error *err);

/* The names that the ignored columns have at the start of the first transaction above `lsn`. */
const struct column_list *ignored_columns_after(const struct group_state *group, lsn_t lsn);

#endif
