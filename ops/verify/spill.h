/* Rows that may differ, and the differences among them, in a temporary file that goes with the
 * process. Memory does not grow with their number. One thread at a time. */
#ifndef OPS_VERIFY_SPILL_H
#define OPS_VERIFY_SPILL_H

#include "ops/verify/row.h"
#include "ops/verify/verify.h"

struct spill;

struct spill *spill_new(struct error *err);
void spill_free(struct spill *spill);

/* Adds a row of the table in hand. `stored` is in the target's form. `given` is the same row as the
 * source gave it, or NULL for a row of the target, which has all of the scan's columns. */
bool spill_add(struct spill *spill, const struct scan *scan, const struct row_hash *hash,
               const struct value *stored, const struct value *given, struct error *err);

/* Ends the table in hand: rows that both sides have cancel out, and the rest are its differences,
 * known from now on by `number`. */
bool spill_match(struct spill *spill, size_t number, struct error *err);

/* Each row has all of the scan's columns; one that is not there has only absent values. */
struct spill_difference {
    enum verify_kind kind;
    int64_t count; /* Of twins. */
    const struct value *given;
    const struct value *expected; /* `given`, as the target would store it. */
    const struct value *found;
};

/* Everything is borrowed for the call. */
typedef bool spill_visitor(void *context, const struct spill_difference *difference,
                           struct error *err);

/* Visits at most `limit` of a table's differences, or with -1 all. */
bool spill_visit(struct spill *spill, size_t number, const struct scan *scan, int64_t limit,
                 spill_visitor *visit, void *context, struct error *err);

/* Forgets every table, so that its room can be used again. */
bool spill_clear(struct spill *spill, struct error *err);

#endif
