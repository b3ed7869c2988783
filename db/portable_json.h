/* A portable table as a schema change carries it: docs/internals/formats.md has the form. No I/O.
 */
#ifndef DB_PORTABLE_JSON_H
#define DB_PORTABLE_JSON_H

#include "base/buf.h"
#include "db/portable.h"

/* Facts of a schema change, under the name that the table has afterwards. */
#define FACT_TABLE_BEFORE "table before"
#define FACT_TABLE_AFTER "table after"
/* Something of the table `parent` that its description leaves out. */
#define FACT_OMISSION "omission"

void portable_json_write(struct buf *out, const struct portable_table *table);

/* Allocates from `arena`. NULL if the text is no such description. */
struct portable_table *portable_json_read(const char *text, enum sql_dialect dialect,
                                          struct arena *arena);

#endif
