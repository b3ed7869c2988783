/* Keeps the triggers in step with the schema.
 *
 * Invariant: no cut is made at the end of the log, and nothing is sent up to it, unless the
 * triggers have been seen to fit the schema of that moment. Where they did not, the change is
 * first made a barrier. Under ddl=off what they missed is logged, or else recorded as a loss, which
 * the next audit reports. */
#ifndef SOURCES_SQLITE_TRACKING_H
#define SOURCES_SQLITE_TRACKING_H

#include "sources/sqlite/file.h"

/* In a transaction: whether the schema is the one last checked. */
bool tracking_is_checked(struct sqlite_source *sqlite, bool *checked, struct error *err);

/* In a write transaction: rewrites the triggers that need it. `sound_lsn` is where they were last
 * known to fit, if the caller knows better than the slots do. */
bool tracking_repair(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err);

/* The same in transactions of its own, taking the write lock only if there is work. */
bool tracking_refresh(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err);

/* The same, but it leaves the schema unchecked for a while if that is still being changed, or the
 * application is in a transaction. */
bool tracking_refresh_when_quiet(struct sqlite_source *sqlite, lsn_t sound_lsn, struct error *err);

/* How many losses have been recorded so far. */
bool tracking_count_losses(struct sqlite_source *sqlite, int64_t *count, struct error *err);

/* Operations of source.h. */
struct sql_rows *tracking_list(struct source *source, struct error *err);
bool tracking_audit(struct source *source, struct source_audit *audit, struct error *err);

#endif
