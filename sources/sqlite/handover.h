/* Each function keeps the contract of its namesake in source.h. */
#ifndef SOURCES_SQLITE_HANDOVER_H
#define SOURCES_SQLITE_HANDOVER_H

#include "sources/sqlite/file.h"

bool sqlite_source_find_writes(struct source *source, lsn_t after_lsn, char **found,
                               struct error *err);
bool sqlite_source_read_sequences(struct source *source, struct arena *arena,
                                  struct sequence_values *values, struct error *err);
bool sqlite_source_sample(struct source *source, struct sample *sample, struct error *err);

#endif
