/* Compares tables between a snapshot of the source and a view of the target, in bounded memory. */
#ifndef OPS_VERIFY_COMPARE_H
#define OPS_VERIFY_COMPARE_H

#include "ops/common/progress_meter.h"
#include "ops/verify/spill.h"
#include "sources/source.h"

/* The caller fills the first part, and calls compare_expect for each table before it begins. */
struct comparison {
    struct source_snapshot *snapshot;
    struct target *helper; /* See scan_convert. */
    struct spill *spill;
    struct progress_meter meter;

    struct load_reading done; /* The tables that are finished. */
    double done_weight;
    double total_weight;
};

void compare_expect(struct comparison *comparison, const struct definition *table);

/* Counts the rows of both sides into `result`, and leaves the differences in the spill under
 * `number`. */
bool compare_table(struct comparison *comparison, const struct scan *scan, size_t number,
                   struct verify_table *result, struct error *err);

/* listing.c: counts those differences into `result`, and lists the first, in `arena`. */
bool compare_list(struct spill *spill, const struct scan *scan, size_t number, struct arena *arena,
                  struct verify_table *result, struct error *err);

/* listing.c: one of them in a reader's terms. It lives in `arena`. */
struct verify_difference compare_describe(const struct scan *scan,
                                          const struct spill_difference *difference,
                                          struct arena *arena);

#endif
