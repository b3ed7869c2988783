/* Refuses an entry of ignore_columns that would keep nothing back, or that rows cannot spare. */
#ifndef CAPTURE_COLUMN_CHECK_H
#define CAPTURE_COLUMN_CHECK_H

#include "message/column_list.h"
#include "sources/source.h"

/* Against every table of the source. ERROR_INPUT names the first entry that is at fault. */
bool column_check_tables(const struct column_list *list, const struct definitions *tables,
                         struct error *err);

/* The same against the source as it is now. It is not asked if the list is empty. */
bool column_check_source(const struct column_list *list, struct source *source, struct error *err);

#endif
