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

/* Takes the transaction's next statement. With `routes`, a table that gets rows which they leave
 * out is not new or whole, and has for its origin the name under which those were left out. */
void table_origins_follow(struct table_origins *origins, const struct schema_change *change,
                          const struct routes *routes);

/* As `value` above; `name` itself if it was not touched. */
const char *table_origins_find(const struct table_origins *origins, const char *name);

/* A table's rows are replicated or left out for the whole transaction, whatever it is renamed to.
 */
bool table_origins_keep_rows(const struct table_origins *origins, const struct routes *routes,
                             const char *name);

/* Leaves it as {0}. */
void table_origins_free(struct table_origins *origins);

#endif
