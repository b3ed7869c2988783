/* How far a failover moves a sequence past the last value that is known of it. No I/O. */
#ifndef TARGETS_SEQUENCE_MARGIN_H
#define TARGETS_SEQUENCE_MARGIN_H

#include "targets/promotion.h"

/* In steps. `sampled` is NULL if the sequence has no sample. `cache` is its CACHE; or 0 if its rows
 * show how far the replicated transactions have taken it. */
int64_t sequence_margin(const struct promotion_request *request,
                        const struct sampled_sequence *sampled, int64_t cache);

#endif
