/* An entry of ignore_columns does not say which of its dots ends the table's name: a.b.c is column
 * c of table a.b, and also column b.c of table a. No I/O. */
#ifndef MESSAGE_COLUMN_SPLITS_H
#define MESSAGE_COLUMN_SPLITS_H

#include "message/column_list.h"

/* Every table and column that `item` stands for, in `arena`. The item itself comes first, and the
 * others may be absent. */
struct column_list column_splits_of(const struct listed_column *item, struct arena *arena);

/* The same for each item of the list. */
struct column_list column_splits_of_all(const struct column_list *list, struct arena *arena);

#endif
