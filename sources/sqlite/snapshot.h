/* A read transaction that begins exactly at a cut. Operations of source.h. */
#ifndef SOURCES_SQLITE_SNAPSHOT_H
#define SOURCES_SQLITE_SNAPSHOT_H

#include "sources/source.h"

struct source_snapshot *sqlite_source_snapshot_new(struct source *source, struct error *err);
void sqlite_source_snapshot_free(struct source_snapshot *snapshot);
bool sqlite_source_snapshot_read(struct source_snapshot *snapshot, const struct definition *table,
                                 const struct rows_sink *sink, struct error *err);

#endif
