/* Keeps the facts of message/sample.h up to date in the control store. */
#ifndef CAPTURE_SAMPLER_H
#define CAPTURE_SAMPLER_H

#include "capture/site_client.h"

/* Start from {0}. */
struct sampler {
    struct facts sent; /* Sorted. Empty until the first sample is stored. */
    lsn_t sent_lsn;
    lsn_t barrier_lsn; /* The caller's to set: a sample is stored once after each barrier. */
    int64_t read_us;   /* By the monotonic clock, as is the next. */
    int64_t due_us;

    /* Of what the last run stored. */
    bool has_changes;
    bool has_news; /* More than that sequences have moved on, at no more than their known rates. */
};

/* Reads the source and stores what has changed. It does nothing until ten times as long has passed
 * as the last reading took, so that thousands of sequences do not keep the source busy. */
bool sampler_run(struct sampler *sampler, struct site_client site, struct source *source,
                 const char *group, struct error *err);

void sampler_free(struct sampler *sampler);

#endif
