/* Each function keeps the contract of its namesake in source.h. */
#ifndef SOURCES_POSTGRES_HANDOVER_H
#define SOURCES_POSTGRES_HANDOVER_H

#include "sources/postgres/connection.h"

bool pg_source_pin_log(struct source *base, const char *from, struct error *err);
bool pg_source_find_writes(struct source *base, lsn_t after_lsn, char **found, struct error *err);

#endif
