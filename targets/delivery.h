/* What a receiver that answers has said to a batch which it did not take. */
#ifndef TARGETS_DELIVERY_H
#define TARGETS_DELIVERY_H

#include "targets/target.h"

struct delivery_failure {
    bool is_final;    /* Nothing of the batch may be offered again until the queue is resumed. */
    bool is_certain;  /* The receiver does not have it. */
    int64_t pause_us; /* That it asks for before the next. */
};

/* Only for a receiver. Of its last round; all zero unless that failed in being delivered. */
struct delivery_failure target_delivery_failure(struct target *target);

#endif
