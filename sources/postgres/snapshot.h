/* The copying operations of source.h. */
#ifndef SOURCES_POSTGRES_SNAPSHOT_H
#define SOURCES_POSTGRES_SNAPSHOT_H

#include "sources/source.h"

struct source_snapshot *pg_snapshot_new(struct source *base, struct error *err);
void pg_snapshot_free(struct source_snapshot *base);
bool pg_snapshot_read(struct source_snapshot *base, const struct definition *table,
                      const struct rows_sink *sink, struct error *err);

#endif
