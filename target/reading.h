/* Reading a target as it was at one moment, while others go on writing to it. */
#ifndef TARGET_READING_H
#define TARGET_READING_H

#include "message/routes.h"
#include "target/target.h"

/* Begins a read transaction. Until target_rollback, whatever is read through this connection,
 * progress and copies included, is of that one moment. The tables that `routes` give to a queue
 * are kept from changes that the view would not survive. */
bool target_view_begin(struct target *target, const struct routes *routes, struct error *err);

/* Lets other programs see the open view, and returns what they need for that, which lives as long
 * as the connection: PostgreSQL's snapshot id, good while the view is open; or the path of a copy
 * of a SQLite file, made in the private folder `scratch`, after which the view is ended. */
const char *target_view_share(struct target *target, const char *scratch, struct error *err);

#endif
