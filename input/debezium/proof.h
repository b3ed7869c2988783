/* Whether a gathered transaction is whole.
 *
 * Usually the count in its END decides. That count is too low in two cases. After a restart,
 * PostgreSQL's connector may begin the transaction again and count only the events that it had not
 * saved. And either connector, restarted between events that share a position, passes over the rest
 * of those without counting them. Then it takes other evidence that nothing more is to come. */
#ifndef INPUT_DEBEZIUM_PROOF_H
#define INPUT_DEBEZIUM_PROOF_H

#include "input/debezium/merge.h"

/* How far the input is known to have been read, since the transaction's END. */
enum extent {
    EXTENT_UNKNOWN,    /* There may be partitions that have not shown themselves. */
    EXTENT_ALL_SEEN,   /* There are none, but any may have been cut short. */
    EXTENT_WATERMARKS, /* Each to its end, though records may still be on their way to Kafka. */
};

enum proof_outcome {
    PROOF_WHOLE,
    PROOF_SHORT,        /* Events are missing. */
    PROOF_HALF_MISSING, /* A change of key has only one of its two events. */
    PROOF_UNCERTAIN,    /* None is known to be missing, but the count cannot be trusted. */
};

struct proof {
    enum proof_outcome outcome;
    const struct collection *collection; /* Where to look for the rest; NULL if not known. */
};

/* By the counts alone, without reading the events. Never PROOF_WHOLE. */
struct proof proof_by_counts(const struct gathering *gathering);

/* Beyond EXTENT_UNKNOWN it looks at every partition, so try that first. */
bool proof_find(struct gathering *gathering, struct merge *merge, enum extent extent,
                struct proof *proof, struct error *err);

#endif
