/* Where the tables come from that one transaction creates, renames or drops. No I/O. */
#ifndef MESSAGE_TABLE_ORIGINS_H
#define MESSAGE_TABLE_ORIGINS_H

#include "base/map.h"
#include "message/routes.h"
#include "message/schema_change.h"

/* The origin of a table that the transaction has created. */
#define ORIGIN_NEW ""

/* Start from {0}. */
struct table_origins {
    /* One for each `name` that was touched. `value` is the name that its table had before the
     * transaction, or ORIGIN_NEW; it is NULL if no table has the name any more. */
    struct fact *items;
    size_t count;
    size_t capacity;
    struct map places;
    struct arena arena;
};

/* Takes the transaction's next statement. A new table that `routes` ignore, unless that is NULL,
 * counts as if it had been there before: its rows are left out, so it is not whole. */
void table_origins_follow(struct table_origins *origins, const struct schema_change *change,
                          const struct routes *routes);

/* As `value` above; `name` itself if it was not touched. */
const char *table_origins_find(const struct table_origins *origins, const char *name);

/* Leaves it as {0}. */
void table_origins_free(struct table_origins *origins);

#endif
