/* Whether a PostgreSQL target would let a failover finish. */
#ifndef TARGETS_POSTGRES_PROMOTION_CHECK_H
#define TARGETS_POSTGRES_PROMOTION_CHECK_H

#include "targets/promotion.h"

bool pg_target_check_promotion(struct target *target, const struct routes *routes,
                               const struct facts *samples, struct error *err);

#endif
