/* Lets a table's checks, domains, generated columns and indexes call functions whose bodies name
 * other objects without a schema.
 *
 * Our sessions' own search_path never has a user's schema in it: whoever may create objects there
 * could capture our statements with a better-matching function or operator. Instead each such
 * function is given the application's path until promotion, so that only its own body sees it, as
 * at the source. That also serves where the server imposes an empty path, as it does on index
 * builds from version 17 on. lockstep_pinned_functions records them.
 *
 * Left alone are functions that set their own path, belong to an extension, or are not ours to
 * alter. */
#ifndef TARGETS_POSTGRES_SEARCH_PATH_H
#define TARGETS_POSTGRES_SEARCH_PATH_H

#include "targets/backend.h"

/* Inside a write: pins the path of the functions that writing to a table can call. */
bool pg_search_path_pin(struct target *target, int64_t table_oid, struct error *err);

/* The same for every immutable SQL function. The server expands those while it creates an index or
 * a generated column, before anything is known to depend on them. */
bool pg_search_path_pin_inlined(struct target *target, struct error *err);

/* The same for those in any table's indexes, checks and statistics, which even a read may call. */
bool pg_search_path_pin_planned(struct target *target, struct error *err);

/* Undoes the group's pins: inside the open write, or else each in a transaction of its own. */
bool pg_search_path_release(struct target *target, struct error *err);

#endif
