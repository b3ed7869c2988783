#include "sources/parts.h"

#include "sources/backend.h"

bool source_snapshot_measure(struct source_snapshot *snapshot, const struct definition *table,
                             struct arena *arena, struct table_extent *extent, struct error *err)
{
    *extent = (struct table_extent){0};
    return snapshot->ops->measure == NULL ||
           snapshot->ops->measure(snapshot, table, arena, extent, err);
}

bool source_snapshot_read_part(struct source_snapshot *snapshot, const struct definition *table,
                               const struct table_part *part, const struct rows_sink *sink,
                               struct error *err)
{
    return snapshot->ops->read_part(snapshot, table, part, sink, err);
}
