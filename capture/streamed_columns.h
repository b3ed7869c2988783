/* A stream such as Debezium's tells of no rename, and has no catalog to ask. But its rows have
 * every column, so each new description of a table is held against the one before it. */
#ifndef CAPTURE_STREAMED_COLUMNS_H
#define CAPTURE_STREAMED_COLUMNS_H

#include "base/map.h"
#include "capture/site_client.h"

/* Start from {0}, and free the map. */
struct streamed_columns {
    bool is_in_first_load;
    struct map loaded; /* The listed tables that it has had, as the list names them. */
};

/* Whether the description is from such a stream. */
bool streamed_columns_are_whole(const struct table *table);

/* For each new description. ERROR_INPUT if an unlisted column may have the values of one of
 * ignore_columns. Those of the first load, or of a group with no list, are only recorded. */
bool streamed_columns_check(struct streamed_columns *columns, struct site_client site,
                            const struct group_state *group, const struct table *table,
                            bool is_first_load, struct error *err);

/* Before each commit. ERROR_INPUT if it is that of the first load, which lacks a listed table. */
bool streamed_columns_commit(struct streamed_columns *columns, const struct group_state *group,
                             struct error *err);

#endif
