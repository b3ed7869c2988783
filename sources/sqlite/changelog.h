/* The change log: its entries, the LSNs that name them, its cuts and its slots.
 *
 * An entry is not a change but a sighting: what one row looked like at that moment. Every change
 * has one before it and one after, so between two commits a row's first entry is how it began and
 * its last is how it ended, in whatever order triggers and foreign-key actions ran, and whether or
 * not a conflict clause then let the change happen.
 *
 * The log shows no commits. Only its end, as a transaction sees it, is known to be one: a cut. */
#ifndef SOURCES_SQLITE_CHANGELOG_H
#define SOURCES_SQLITE_CHANGELOG_H

#include "sources/sqlite/file.h"

/* The numbers are stored. The values of an entry are the row's identity, which is its rowid or
 * else its primary key, and then its columns. */
enum log_kind {
    LOG_BEFORE = 1,  /* The row, ahead of a change that may touch it. */
    LOG_AFTER = 2,   /* The row, after a change. If that is its first entry, it is new. */
    LOG_ABSENT = 3,  /* No row has this identity. */
    LOG_CEILING = 4, /* No row has a higher rowid. */
};

#define LOG_FIXED_COLUMNS 6

/* An LSN is an entry's sequence number followed by its random tag. A file that goes back in time
 * and grows again repeats the numbers but not the tags, so the LSN that a queue holds is enough to
 * tell, in all but one case in a million. */
#define LOG_TAG_BITS 20
#define LOG_TAG_MASK_SQL "1048575"
#define LOG_LSN_SQL "(seq << 20 | tag)"

#define LOG_START_AFRESH_HINT                                                                      \
    "put the right file back; or go on from this one with: lockstep verify %s --repair"

static inline int64_t changelog_seq(lsn_t lsn)
{
    return lsn >> LOG_TAG_BITS;
}

bool changelog_end(struct sqlite_source *sqlite, lsn_t *lsn, struct error *err);

/* When the entry that `lsn` names was written; 0 if the log has no such entry. */
bool changelog_time(struct sqlite_source *sqlite, lsn_t lsn, int64_t *time_us, struct error *err);

/* The first recorded cut above `after`, or LSN_NONE. */
bool changelog_next_cut(struct sqlite_source *sqlite, lsn_t after, lsn_t *cut, struct error *err);

/* In a write transaction: */

/* Makes every stream end a transaction at `lsn`, or at the end of the log. */
bool changelog_record_cut(struct sqlite_source *sqlite, lsn_t lsn, struct error *err);
bool changelog_cut_at_end(struct sqlite_source *sqlite, lsn_t *lsn, struct error *err);

/* Gives entries room for `count` values. */
bool changelog_widen(struct sqlite_source *sqlite, size_t count, struct error *err);

/* Moves a slot up to `lsn` and deletes a bounded number of the entries that no slot needs. */
bool changelog_confirm(struct sqlite_source *sqlite, const char *slot, lsn_t lsn, bool *more,
                       struct error *err);

/* Operations of source.h. */
bool changelog_current_lsn(struct source *source, lsn_t *lsn, struct error *err);
bool changelog_advance(struct source *source, struct error *err);
bool changelog_read_slot(struct source *source, const char *name, struct source_slot *slot,
                         struct error *err);
bool changelog_create_slot(struct source *source, const char *name, const char *from,
                           struct source_slot *slot, struct error *err);
bool changelog_drop_slot(struct source *source, const char *name, struct error *err);

#endif
