/* Full-text indexes over other tables. The application's triggers keep them up, and those do not
 * run for applied changes. */
#ifndef TARGETS_SQLITE_TEXT_INDEX_H
#define TARGETS_SQLITE_TEXT_INDEX_H

#include "db/sql.h"

/* Each in a statement of its own, inside the caller's write transaction if there is one. */
bool text_index_rebuild_all(struct sql *db, struct error *err);

#endif
