/* Keeping capture from counting as the source's synchronous standby.
 *
 * The server takes any walsender that synchronous_standby_names matches, and that reports a flush
 * position, for a standby: commits would then wait for our queues, and no longer for the real one.
 * So while the setting matches us we report no such position, and move the slot between streams. */
#ifndef SOURCES_POSTGRES_SYNCHRONOUS_H
#define SOURCES_POSTGRES_SYNCHRONOUS_H

#include "sources/postgres/connection.h"

/* How far a stream may confirm: up to the log's present end, since no commit below it waits for
 * us; or LSN_NONE if the setting matches us. */
bool synchronous_confirm_limit(struct pg_source *source, lsn_t *limit, struct error *err);

/* Moves a slot that nobody is using up to `lsn`, and never back. */
bool synchronous_advance_slot(struct pg_source *source, const struct pg_source_name *slot,
                              lsn_t lsn, struct error *err);

#endif
