/* Where schema changes are not logged, an ignored column or its table can be renamed unseen, and
 * its values would then pass. So rows are held back while that may have happened. */
#ifndef CAPTURE_RENAMED_TABLE_H
#define CAPTURE_RENAMED_TABLE_H

#include "base/map.h"
#include "capture/site_client.h"

/* The caller fills in the first three members, and frees the map. */
struct renamed_table_guard {
    struct site_client site;
    struct source *source;
    bool is_logged;           /* The source logs its schema changes. */
    struct map passed;        /* By the table's id. */
    bool has_checked_columns; /* Clear it when the source doubts them. */
};

/* Fails as column_check_versions does. It is also ERROR_HELD until a load has tracked the table, or
 * ignore_columns or ignore_tables names it. */
bool renamed_table_check(struct renamed_table_guard *guard, const struct group_state *group,
                         const struct table *table, struct error *err);

#endif
