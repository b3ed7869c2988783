/* A stream such as Debezium's tells of no rename, and has no catalog to ask. But its rows have
 * every column, so each new description of a table is held against the one before it. */
#ifndef CAPTURE_STREAMED_COLUMNS_H
#define CAPTURE_STREAMED_COLUMNS_H

#include "capture/site_client.h"

/* Whether the description is from such a stream. */
bool streamed_columns_are_whole(const struct table *table);

/* ERROR_INPUT if an unlisted column may have the values of one of ignore_columns. No table of the
 * first load is taken for another one renamed. */
bool streamed_columns_check(struct site_client site, const struct group_state *group,
                            const struct table *table, bool is_first_load, struct error *err);

#endif
