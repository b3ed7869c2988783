/* What a source has that its log does not say, as it is read every second and kept as facts for a
 * failover. No I/O. */
#ifndef MESSAGE_SAMPLE_H
#define MESSAGE_SAMPLE_H

#include "base/lsn.h"
#include "message/facts.h"
#include "message/sequence.h"

/* One fact, without a name: "LSN TIME_US". The others were true at some moment after it. */
#define FACT_SAMPLED "sampled"
/* By SQL name: "LAST IS_USED RATE", where RATE is its recent peak, in steps a second. */
#define FACT_SEQUENCE "sequence_value"
/* By SQL name: a sequence that the source's user may not read, and the grant that would let it. */
#define FACT_UNREAD_SEQUENCE "unread_sequence"
/* By SQL name: a materialized view that is populated. */
#define FACT_POPULATED "populated_view"
/* Without a name: a text that changes whenever a large object does; empty if there are none. */
#define FACT_LARGE_OBJECTS "large_objects"
/* In that text, what follows it is a digest of their pages, which not every sample can have. */
#define SAMPLE_PAGES_MARK "#"
/* The same as of their last copy, after "LSN ". Written by whoever copies them. */
#define FACT_LARGE_OBJECTS_COPIED "large_objects_copied"

/* What a source gives. Start from {0}. */
struct sample {
    lsn_t lsn; /* Where the log ended before the rest was read. */
    struct sequence_values sequences;
    struct facts facts; /* Of the other kinds. Its arena also holds the sequences. */
};

struct sampled_moment {
    lsn_t lsn;
    int64_t time_us;
};

struct sampled_sequence {
    int64_t last;
    int64_t is_used;
    int64_t rate;
};

/* Each looks among sorted facts, and is false if there is none. */
bool sample_find_moment(const struct facts *facts, struct sampled_moment *moment);
bool sample_find_sequence(const struct facts *facts, const char *name,
                          struct sampled_sequence *sequence);
bool sample_find_copied(const struct facts *facts, lsn_t *lsn, const char **stamp);

/* For two values of FACT_LARGE_OBJECTS. Their pages count only if both have them. */
bool sample_same_large_objects(const char *a, const char *b);

/* Whether the large objects are not as they were copied. */
bool sample_has_new_large_objects(const struct facts *facts);

#endif
