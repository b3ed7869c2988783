/* Cuts in the log of a group that has virtual tables. Such a cut is whole only once they have been
 * compared as of the same moment, so every stream of the group ends at recorded cuts alone. */
#ifndef SOURCES_SQLITE_COMPARED_CUT_H
#define SOURCES_SQLITE_COMPARED_CUT_H

#include "sources/sqlite/file.h"

/* Makes sure of a cut that has all that is committed now. The comparison runs without the write
 * lock. Unless `view` is NULL, that other connection is left in a read transaction that stands at
 * the cut. `sound_lsn` is that of tracking_repair. */
bool compared_cut_make(struct sqlite_source *sqlite, struct sql *view, lsn_t sound_lsn, lsn_t *cut,
                       struct error *err);

/* The same with no view, if the group has virtual tables; otherwise it sets *cut to LSN_NONE. */
bool compared_cut_if_needed(struct sqlite_source *sqlite, lsn_t *cut, struct error *err);

/* In a write transaction, for the rare cut that has to be made there. */
bool compared_cut_under_lock(struct sqlite_source *sqlite, lsn_t *cut, struct error *err);

#endif
