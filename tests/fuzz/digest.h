/* A hash of a run of transactions, to compare what was read with what is read back. It ignores the
 * order and the types of columns, and absent values, as the JSON format does. Start from {0}. */
#ifndef TESTS_FUZZ_DIGEST_H
#define TESTS_FUZZ_DIGEST_H

#include "message/change.h"

struct digest {
    uint64_t open;      /* Of everything so far. */
    uint64_t committed; /* Up to the last commit. */
};

/* Also requires all that message/change.h promises of a change, and reads every byte of it. */
void digest_change(struct digest *digest, const struct change *change);
void digest_commit(struct digest *digest, lsn_t lsn, int64_t time_us);

struct change_sink digest_sink(struct digest *digest);

#endif
