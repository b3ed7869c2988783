/* Copies a large table's ranges into its shadow table: see targets/shadow.h. */
#ifndef CAPTURE_RANGE_COPY_H
#define CAPTURE_RANGE_COPY_H

#include "capture/table_copy.h"

/* Start from {0}. */
struct range_copy {
    struct shadow shadow;
    struct block_range *due; /* What no earlier load has finished. */
    size_t due_count;
};

/* Whether the table is so large that range_copy_open is worth a try. */
bool range_copy_suits(const struct definition *table);

/* Gives the copier a shadow table, if both ends allow it. Once each range that is due has been
 * given to target_shadow_fill, table_copy_run ends the copy. */
bool range_copy_open(struct range_copy *copy, struct table_copier *copier, struct target *target,
                     struct error *err);
void range_copy_free(struct range_copy *copy);

#endif
