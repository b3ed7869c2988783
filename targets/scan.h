/* Reads a target table, and brings a source's rows into the form in which that table would hold
 * them. Two rows are then the same exactly if their values are, byte for byte: no collation,
 * ordering or equality operator of either database has a say. */
#ifndef TARGETS_SCAN_H
#define TARGETS_SCAN_H

#include "message/hash_query.h"
#include "targets/target.h"

struct scan {
    struct target *target;
    const struct definition *source;
    /* The source's columns, and then those that only the target has and that can be written. They
     * have no types, so that a change can carry their values back as they were read. */
    struct column *columns;
    size_t column_count;
    bool can_hash;       /* Its columns are of the source's own types, and scan_hash works. */
    const void *details; /* The back end's. */
};

/* It lives in `arena`, and borrows `target` and `source`. A table or a column that the target lacks
 * is ERROR_INCONSISTENT, with the fix as its hint. */
const struct scan *scan_new(struct target *target, const struct definition *source,
                            const struct url_scheme *source_scheme, struct arena *arena,
                            struct error *err);

/* Gives `sink`, as ROWS_VALUES, the first `column_count` columns of every row. After a failure the
 * connection is good only for closing. */
bool scan_read(const struct scan *scan, size_t column_count, const struct rows_sink *sink,
               struct error *err);

/* Gives `sink` the answer. Otherwise as scan_read. */
bool scan_hash(const struct scan *scan, const struct hash_query *query,
               const struct rows_sink *sink, struct error *err);

/* Rewrites a source's rows, which lie one after another, as scan_read would give them once stored.
 * A value that the target would refuse becomes absent. New data is put in `arena`. It may run
 * beside scan_read, since it asks its questions through `helper`, another connection to the target.
 */
bool scan_convert(const struct scan *scan, struct target *helper, struct value *rows,
                  size_t row_count, struct arena *arena, struct error *err);

#endif
