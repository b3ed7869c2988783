/* Moves a stream's slot, and deletes the log entries that no slot needs.
 *
 * That is a write to the application's file, which its transactions wait for. So the log is trimmed
 * seldom, and while the file is quiet; a file that never is, only to bound its size. */
#ifndef SOURCES_SQLITE_TRIM_H
#define SOURCES_SQLITE_TRIM_H

#include "sources/sqlite/file.h"

/* Start from {0}, with `slot` and `confirmed`. */
struct trim {
    const char *slot;
    lsn_t confirmed;
    bool has_more;   /* The last write left entries to delete. */
    bool is_forced;  /* By the log's size, until it has none left. */
    int64_t version; /* The file's data_version at the last look. */
    int64_t look_at_us;
    int64_t rest_until_us;
};

/* Whether to call trim_write now, for a stream whose queues hold all through `durable`. */
bool trim_is_due(struct trim *trim, struct sqlite_source *sqlite, lsn_t durable, bool *is_due,
                 struct error *err);

/* In a write transaction. It deletes a bounded number of entries. */
bool trim_write(struct trim *trim, struct sqlite_source *sqlite, lsn_t durable, struct error *err);

#endif
