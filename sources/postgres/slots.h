/* Positions in a PostgreSQL source's log. Each keeps the contract of its namesake in source.h. */
#ifndef SOURCES_POSTGRES_SLOTS_H
#define SOURCES_POSTGRES_SLOTS_H

#include "sources/postgres/connection.h"

bool pg_source_current_lsn(struct source *base, lsn_t *lsn, struct error *err);
bool pg_source_read_slot(struct source *base, const char *name, struct source_slot *slot,
                         struct error *err);
bool pg_source_create_slot(struct source *base, const char *name, const char *from,
                           struct source_slot *slot, struct error *err);
bool pg_source_drop_slot(struct source *base, const char *name, struct error *err);

/* Ends the session of ours that has the slot, if any, and waits until it has let go. The server
 * keeps one for a killed capture until it notices. Anybody else's is ERROR_HELD. */
bool pg_source_release_slot(struct pg_source *source, const struct pg_source_name *slot,
                            struct error *err);

#endif
