/* Refuses an entry of ignore_columns that would keep nothing back, or that rows cannot spare. */
#ifndef CAPTURE_COLUMN_CHECK_H
#define CAPTURE_COLUMN_CHECK_H

#include "capture/site_client.h"
#include "message/column_list.h"
#include "sources/source.h"

/* Against every table of the source. ERROR_INPUT names the first entry that is at fault. */
bool column_check_tables(const struct column_list *list, const struct definitions *tables,
                         struct error *err);

/* The same against the source as it is now. It is not asked if the list is empty. */
bool column_check_source(const struct column_list *list, struct source *source, struct error *err);

/* Adds a FACT_COLUMN_VERSION for each entry, in the list's order. */
bool column_check_read_versions(const struct column_list *list, struct source *source,
                                struct facts *versions, struct error *err);

/* For wherever renames have not been followed: column_versions_check of the source as it is now. */
bool column_check_versions(struct site_client site, const struct group_state *group,
                           struct source *source, bool after_gap, struct error *err);

/* The same with no gap, unless the source logs its schema changes. */
bool column_check_not_replaced(struct site_client site, const struct group_state *group,
                               struct source *source, struct error *err);

#endif
