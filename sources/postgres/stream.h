/* Streams a PostgreSQL slot into a feed. See source_stream. */
#ifndef SOURCES_POSTGRES_STREAM_H
#define SOURCES_POSTGRES_STREAM_H

#include "sources/postgres/connection.h"

bool pg_source_stream(struct source *base, const char *name, const struct source_feed *feed,
                      struct error *err);

#endif
