/* Locks that keep the application out of its tables, taken so that it pays only a moment. */
#ifndef SOURCES_POSTGRES_TABLE_LOCK_H
#define SOURCES_POSTGRES_TABLE_LOCK_H

#include "sources/postgres/connection.h"

/* In a transaction. `tables` is SQL, and `mode` is as LOCK TABLE has it. After ERROR_HELD, roll
 * back at once: the application may be waiting for a lock that was taken earlier. */
bool table_lock(struct pg_source *source, const char *tables, const char *mode, struct error *err);

/* After a transaction has been rolled back for `err`: whether to try it again, in which case the
 * application has been given its turn. */
bool table_lock_may_retry(const struct pg_source *source, int64_t began_us,
                          const struct error *err);

#endif
