/* The order in which to write a run of changes, so that each page is visited once.
 *
 * It has the effect of the source's order, and meets a conflict exactly if that would. With
 * triggers and foreign keys off, ordinary tables do not bear on each other, and nor do the rows of
 * a table whose only unique key is its INTEGER PRIMARY KEY. */
#ifndef TARGETS_SQLITE_ORDER_H
#define TARGETS_SQLITE_ORDER_H

#include "targets/sqlite/plan.h"

/* Changes are sorted by these, in turn. */
struct change_place {
    size_t stretch; /* A change that no other may pass has one to itself. */
    int64_t root_page;
    int64_t rowid;   /* 0 if its table's changes keep their order. */
    size_t position; /* In the run. */
};

/* A place for each change, sorted, for the caller to free. NULL if a table cannot be read. */
struct change_place *order_changes(struct plan_cache *plans, struct sql *db,
                                   const struct change *changes, size_t count, struct error *err);

#endif
