/* The SQL behind message/table_part.h. */
#ifndef SOURCES_POSTGRES_TABLE_PART_H
#define SOURCES_POSTGRES_TABLE_PART_H

#include "base/buf.h"
#include "db/sql.h"
#include "message/definition.h"
#include "message/table_part.h"

/* Inside the snapshot, with the table locked and still in the snapshot's files. */
bool table_part_measure(struct sql *db, int64_t oid, struct arena *arena,
                        struct table_extent *extent, struct error *err);

/* Adds the SELECT of a part. `rows` is the table, as FROM takes it. */
void table_part_add_query(struct buf *out, const struct definition *table, const char *rows,
                          const struct table_part *part);

#endif
