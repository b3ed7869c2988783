/* Keeps what we take from the source behind its synchronous standbys, so that the promotion of one
 * takes nothing back. Decoding shows a commit as soon as the primary alone has flushed it.
 *
 * Under synchronous_commit=local the source does not wait for a standby that is away, nor do we. */
#ifndef SOURCES_POSTGRES_STANDBY_WAIT_H
#define SOURCES_POSTGRES_STANDBY_WAIT_H

#include "sources/postgres/connection.h"

/* Set the first two, and zero the rest. */
struct standby_wait {
    const struct pg_source *source;
    const struct source_consumer *consumer; /* Given its turns meanwhile; or NULL. */
    lsn_t flushed_lsn;                      /* By enough standbys; LSN_MAX if none is awaited. */
};

/* Takes up a change of the source's settings. Never waits for a standby. */
bool standby_wait_refresh(struct standby_wait *wait, struct error *err);

/* Returns once the standbys have flushed `lsn`, and at no cost if that is known. While too few of
 * them are connected it is ERROR_UNAVAILABLE. */
bool standby_wait_for(struct standby_wait *wait, lsn_t lsn, struct error *err);

#endif
