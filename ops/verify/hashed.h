/* Compares a table by hashes that the two servers compute, so that equal rows stay where they are.
 * hashed_buckets.c finds the buckets that differ, and hashed_rows.c the rows in those. */
#ifndef OPS_VERIFY_HASHED_H
#define OPS_VERIFY_HASHED_H

#include "message/hash_query.h"
#include "ops/verify/compare.h"

enum {
    AT_SOURCE,
    AT_TARGET,
    SIDE_COUNT,
};

struct hashed {
    struct comparison *comparison;
    const struct scan *scan;
    struct hash_query query;
};

typedef bool hashed_answer(void *context, const struct value *values, struct error *err);

/* hashed_ask.c */

bool hashed_ask(const struct hashed *hashed, int side, hashed_answer *take, void *context,
                struct error *err);

/* Both sides at once, each with its own context. */
bool hashed_ask_both(const struct hashed *hashed, hashed_answer *take, void *source_context,
                     void *target_context, struct error *err);

/* A decimal integer of any size, modulo 2^64. */
uint64_t hashed_number(const struct value *value);

/* hashed_buckets.c */

/* As compare_table, up to matching the spill's rows. It does nothing, and clears *is_done, for a
 * table that the servers cannot hash alike, or that is too small to be worth it. */
bool hashed_compare(struct comparison *comparison, const struct scan *scan,
                    struct verify_table *result, bool *is_done, struct error *err);

/* hashed_rows.c */

/* Adds to the spill each row of a suspect bucket whose hash the other side lacks. */
bool hashed_spill_rows(struct hashed *hashed, struct error *err);

#endif
