/* Where schema changes are not logged, a table with ignored columns can be renamed unseen, and its
 * rows would then pass whole. So rows of a table that the group does not know are held back. */
#ifndef CAPTURE_RENAMED_TABLE_H
#define CAPTURE_RENAMED_TABLE_H

#include "base/map.h"
#include "capture/site_client.h"

/* The caller fills in the first three members, and frees the map. */
struct renamed_table_guard {
    struct site_client site;
    struct source *source;
    bool is_logged;    /* The source logs its schema changes. */
    struct map passed; /* By the table's id. */
};

/* ERROR_HELD until a load has tracked the table, or ignore_columns or ignore_tables names it.
 * Each new description of a listed table must also pass the checks of column_check.h. */
bool renamed_table_check(struct renamed_table_guard *guard, const struct group_state *group,
                         const struct table *table, struct error *err);

#endif
