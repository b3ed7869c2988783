/* Follows the change log. */
#ifndef SOURCES_SQLITE_STREAM_H
#define SOURCES_SQLITE_STREAM_H

#include "sources/source.h"

/* source_stream. */
bool sqlite_source_stream(struct source *source, const char *slot,
                          const struct source_consumer *consumer, struct error *err);

#endif
