/* Each function keeps the contract of its namesake in source.h. */
#ifndef SOURCES_POSTGRES_SAMPLE_H
#define SOURCES_POSTGRES_SAMPLE_H

#include "sources/postgres/connection.h"

bool pg_source_sample(struct source *base, struct sample *sample, struct error *err);
bool pg_source_read_sequences(struct source *base, struct arena *arena,
                              struct sequence_values *values, struct error *err);

#endif
