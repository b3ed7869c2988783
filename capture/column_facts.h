/* What a schema change may say about ignored columns. No I/O. */
#ifndef CAPTURE_COLUMN_FACTS_H
#define CAPTURE_COLUMN_FACTS_H

#include "message/column_list.h"

/* `change` without the values that existing rows got in the listed columns, and with a
 * FACT_IGNORED_COLUMN for each of those. It lives in `arena`, and borrows from the arguments. */
const struct schema_change *column_facts_rewrite(const struct column_list *list,
                                                 const struct schema_change *change,
                                                 struct arena *arena);

#endif
