/* Refuses an entry of ignore_tables that leaves nothing out: whoever wrote it believes that
 * something stays at home, and it does not. */
#ifndef OPS_COMMON_IGNORED_TABLES_H
#define OPS_COMMON_IGNORED_TABLES_H

#include "coordinator/store/group_state.h"
#include "message/definition.h"

/* Of one entry, against all the source's tables. A glob may wait for tables that are to come. */
bool ignored_tables_check_entry(const struct routes *routes, const char *entry,
                                const struct definitions *tables, struct error *err);

/* Of the entries of the setting's text `list` that `earlier` lacks; either may be NULL. `source` is
 * a URL as stored, or NULL. One that cannot be asked is no failure: the first load checks again. */
bool ignored_tables_check(struct control *control, const struct group_state *group,
                          const char *source, const char *list, const char *earlier,
                          struct error *err);

/* Refuses to give a queue a name or glob that ignore_tables has as well, and would win. */
bool ignored_tables_check_claim(const struct routes *routes, const char *pattern,
                                struct error *err);

#endif
