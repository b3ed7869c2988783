/* Reading a snapshot's table in parts: see message/table_part.h. Several threads may call these at
 * once. */
#ifndef SOURCES_PARTS_H
#define SOURCES_PARTS_H

#include "message/table_part.h"
#include "sources/source.h"

bool source_snapshot_measure(struct source_snapshot *snapshot, const struct definition *table,
                             struct arena *arena, struct table_extent *extent, struct error *err);

/* Only of a table that has blocks. */
bool source_snapshot_read_part(struct source_snapshot *snapshot, const struct definition *table,
                               const struct table_part *part, const struct rows_sink *sink,
                               struct error *err);

#endif
